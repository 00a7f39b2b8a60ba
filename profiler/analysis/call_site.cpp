#include "profiler/analysis/call_site.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <initializer_list>

namespace ldb::analysis {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [text](std::string_view prefix) { return text.starts_with(prefix); });
}

// No file has a longer name, but a trace may claim one, which each frame would then repeat.
std::string module_offset(std::string_view path, std::uint64_t address) {
  std::array<char, 16> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), address, 16).ptr;
  return std::string{base_name(path).substr(0, NAME_MAX)} + "+0x" + std::string{digits.data(), end};
}

}  // namespace

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// A server's own executable may well be installed under /usr/lib, so only shared libraries count there.
bool is_foreign_module(std::string_view path) {
  const std::string_view name = base_name(path);
  if (starts_with_any(name, {"libldbrt", "linux-vdso", "[vdso]"})) return true;
  return name.find(".so") != std::string_view::npos &&
         starts_with_any(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"});
}

// ldb is known by its namespace. Its folder would not do: a program may live in the same source tree.
bool is_ldb_function(std::string_view name) { return starts_with_any(name, {"ldb::", "ldb_", "__morestack"}); }

bool is_foreign_frame(const source_frame& frame) {
  static constexpr auto entry_points =
      std::to_array<std::string_view>({"_start", "make_fcontext", "jump_fcontext", "ontop_fcontext"});
  return is_ldb_function(frame.function) ||
         starts_with_any(frame.function, {"std::", "__gnu_cxx::", "__cxxabiv1::", "__libc_"}) ||
         starts_with_any(frame.file, {"/usr/include/", "/usr/local/include/", "/usr/lib/", "/usr/lib64/"}) ||
         std::ranges::find(entry_points, frame.function) != entry_points.end();
}

std::string location_text(const source_frame& frame, const trace::module_info& module, std::uint64_t address) {
  if (frame.file.empty() || frame.line == 0) return module_offset(module.path, address);
  return std::string{base_name(frame.file)} + ':' + std::to_string(frame.line);
}

std::span<const trace::frame> named_frames(const trace::chain& frames) noexcept {
  constexpr std::size_t most_named_frames = 128;
  return std::span{frames}.first(std::min(frames.size(), most_named_frames));
}

const user_frame* call_site::function() const noexcept {
  if (frames.empty()) return nullptr;
  const auto found = std::ranges::find(frames, false, &user_frame::inlined);
  return found != frames.end() ? &*found : &frames.front();
}

const call_site& site_resolver::resolve(trace::chain_id chain) {
  const auto [found, added] = sites_.try_emplace(chain);
  if (added) found->second = resolve(defined_.chains.at(chain));
  return found->second;
}

call_site site_resolver::resolve(const trace::chain& frames) {
  call_site site;
  for (const trace::frame& frame : named_frames(frames)) {
    const std::vector<user_frame>& more = user_frames(frame);
    site.frames.insert(site.frames.end(), more.begin(), more.end());
  }
  return site;
}

void site_resolver::note_use(trace::module_id module) {
  if (!problems_.contains(module)) problems_[module] = symbols_.problem(defined_.modules.at(module));
}

const std::vector<user_frame>& site_resolver::user_frames(trace::frame frame) {
  const auto [found, added] = frames_.try_emplace(frame);
  std::vector<user_frame>& frames = found->second;
  const trace::module_info& module = defined_.modules.at(frame.module);
  // An address outside every module is junk from code without frame pointers.
  if (!added || frame.module == trace::no_module || is_foreign_module(module.path)) return frames;

  note_use(frame.module);
  std::vector<source_frame> resolved = symbols_.resolve(module, frame.address);
  if (resolved.empty()) resolved.emplace_back();
  for (const source_frame& each : resolved)
    if (!is_foreign_frame(each))
      frames.push_back({each.function, location_text(each, module, frame.address), each.inlined});
  return frames;
}

std::vector<std::string> site_resolver::warnings() const {
  std::vector<std::string> sentences;
  for (const auto& [module, problem] : problems_)
    if (!problem.empty()) sentences.push_back(defined_.modules[module].path + ' ' + problem);
  return sentences;
}

}  // namespace ldb::analysis
