#include <filesystem>
#include <map>
#include <utility>

#include "profiler/analysis/debug_info.hpp"
#include "profiler/analysis/elf_file.hpp"
#include "profiler/analysis/short_name.hpp"
#include "profiler/analysis/symbolizer.hpp"

namespace ldb::analysis {
namespace {

constexpr std::string_view debug_root = "/usr/lib/debug";

std::string to_hex(std::string_view bytes) {
  static constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const char each : bytes) {
    const auto byte = static_cast<unsigned char>(each);
    hex += {digits[byte >> 4], digits[byte & 15]};
  }
  return hex;
}

// The files of one module. Only a file with the recorded build-id is believed: any other would give wrong names.
class module_files {
 public:
  explicit module_files(const trace::module_info& module) {
    auto binary = std::make_unique<elf_file>(module.path);
    std::string link;
    if (!binary->failure().empty()) {
      problem_ = "cannot be read (" + binary->failure() + "), so its functions have no names";
    } else if (!module.build_id.empty() && binary->build_id() != module.build_id) {
      problem_ = "has changed since the recording (its build-id is not " + to_hex(module.build_id) +
                 "), so its functions have no names; restore it or record again";
    } else {
      link = binary->debug_link();
      adopt(std::move(binary));
    }
    if (!debug_ && !module.build_id.empty()) find_debug_file(module, link);

    if (debug_) {
      problem_.clear();
    } else if (problem_.empty()) {
      problem_ = "has no debug information, so lines and inlined functions are missing; build it with -g";
    }
  }

  const std::string& problem() const noexcept { return problem_; }

  std::vector<source_frame> frames_at(std::uint64_t address) {
    std::vector<source_frame> frames = debug_ ? debug_->frames_at(address) : std::vector<source_frame>{};
    // The symbol also knows the scopes that DWARF left out, as clang does for a lambda in an inlined function.
    if (!frames.empty() && frames.back().function.find("::") != std::string::npos) return frames;
    for (const std::unique_ptr<elf_file>& file : files_) {
      const char* const symbol = file->function_at(address);
      if (symbol == nullptr) continue;
      if (frames.empty()) frames.emplace_back();
      std::string name = short_symbol_name(symbol);
      std::string& function = frames.back().function;
      if (function.empty() || function == "operator()" || name.ends_with("::" + function)) function = std::move(name);
      break;
    }
    return frames;
  }

  source_frame definition_at(std::uint64_t address) {
    const std::vector<source_frame> frames = frames_at(address);
    source_frame defined = debug_ ? debug_->definition_at(address) : source_frame{};
    if (!frames.empty()) defined.function = frames.back().function;
    return defined;
  }

 private:
  void adopt(std::unique_ptr<elf_file> file) {
    auto debug = std::make_unique<debug_info>(file->handle());
    if (!debug->empty()) debug_ = std::move(debug);
    files_.push_back(std::move(file));
  }

  // Looks where gdb does.
  void find_debug_file(const trace::module_info& module, const std::string& link) {
    const std::string hex = to_hex(module.build_id);
    const std::filesystem::path root{debug_root};
    const std::filesystem::path folder = std::filesystem::path{module.path}.parent_path();
    std::vector<std::filesystem::path> places{root / ".build-id" / hex.substr(0, 2) / (hex.substr(2) + ".debug")};
    if (!link.empty())
      places.insert(places.end(), {folder / link, folder / ".debug" / link, root / folder.relative_path() / link});
    for (const std::filesystem::path& place : places) {
      auto file = std::make_unique<elf_file>(place);
      if (file->failure().empty() && file->build_id() == module.build_id) adopt(std::move(file));
      if (debug_) return;
    }
  }

  std::vector<std::unique_ptr<elf_file>> files_;
  std::unique_ptr<debug_info> debug_;  // reads from one of the files, so it is destroyed first
  std::string problem_;
};

class file_symbolizer final : public symbolizer {
 public:
  std::vector<source_frame> resolve(const trace::module_info& module, std::uint64_t return_address) override {
    // The instruction after a call may belong to another line, or to another function.
    return files_of(module).frames_at(return_address - 1);
  }

  source_frame definition(const trace::module_info& module, std::uint64_t return_address) override {
    return files_of(module).definition_at(return_address - 1);
  }

  std::string problem(const trace::module_info& module) override { return files_of(module).problem(); }

 private:
  module_files& files_of(const trace::module_info& module) {
    return modules_.try_emplace({module.path, module.build_id}, module).first->second;
  }

  std::map<std::pair<std::string, std::string>, module_files> modules_;
};

}  // namespace

std::unique_ptr<symbolizer> make_file_symbolizer() { return std::make_unique<file_symbolizer>(); }

}  // namespace ldb::analysis
