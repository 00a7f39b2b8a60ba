#include "profiler/recorder/dictionary.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/immortal.hpp"

namespace ldb::detail {
namespace {

std::string_view bytes_of(std::span<const std::uintptr_t> addresses) noexcept {
  return {reinterpret_cast<const char*>(addresses.data()), addresses.size_bytes()};
}

}  // namespace

[[gnu::noinline]] dictionary& dictionary::of_process() noexcept {
  static immortal<dictionary> instance;
  static const in_forked_child unlock{[] {
    instance->names_.unlock_after_fork();
    instance->chains_.unlock_after_fork();
  }};
  return *instance;
}

dictionary::dictionary() noexcept : overflow_name_{names_.intern("(too many names)", max_names)} {}

[[gnu::noinline]] trace::name_id dictionary::add_name(std::string_view text, std::uint32_t limit) noexcept {
  if (text.empty()) return trace::no_name;
  const trace::name_id id = names_.intern(text.substr(0, max_name_bytes), limit);
  return id != trace::no_name ? id : overflow_name_;
}

// It is kept with zeros after it, up to a length that no other name has.
trace::name_id dictionary::detail_name(std::string_view text) noexcept {
  std::array<char, max_name_bytes + 1> padded{};
  text.copy(padded.data(), max_name_bytes);
  const trace::name_id id = names_.intern({padded.data(), padded.size()}, max_names);
  if (id == trace::no_name) return overflow_name_;
  if (!is_detail(id)) mute(id, false);
  return id;
}

std::string_view dictionary::text_of(trace::name_id id) const noexcept {
  const std::string_view kept = id == trace::no_name ? "" : names_.at(id);
  return kept.size() > max_name_bytes ? kept.substr(0, kept.find('\0')) : kept;
}

[[gnu::noinline]] trace::chain_id dictionary::add_chain(std::span<const std::uintptr_t> return_addresses,
                                                        std::uint32_t limit) noexcept {
  if (return_addresses.empty()) return trace::no_chain;
  if (const trace::chain_id known = chains_.intern(bytes_of(return_addresses), 0)) return known;

  // Each way down a recursion would be a chain of its own, and together they would fill the table. So a call that
  // recurs is kept once, with what lies inside its innermost instance and outside its outermost.
  std::array<std::uintptr_t, max_chain_frames> folded;
  auto* end = folded.data();
  for (const std::uintptr_t address : return_addresses.first(std::min(return_addresses.size(), folded.size()))) {
    end = std::find(folded.data(), end, address);
    *end++ = address;
  }
  return chains_.intern(bytes_of({folded.data(), end}), limit);
}

std::vector<std::uintptr_t> dictionary::addresses_of(trace::chain_id id) const {
  if (id == trace::no_chain) return {};
  const std::string_view bytes = chains_.at(id);
  std::vector<std::uintptr_t> addresses(bytes.size() / sizeof(std::uintptr_t));
  std::memcpy(addresses.data(), bytes.data(), bytes.size());
  return addresses;
}

}  // namespace ldb::detail
