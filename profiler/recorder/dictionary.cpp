#include "profiler/recorder/dictionary.hpp"

#include <cstring>

#include "base/immortal.hpp"

namespace ldb::detail {

dictionary& dictionary::of_process() noexcept {
  static immortal<dictionary> instance;
  static const in_forked_child unlock{[] {
    instance->names_.unlock_after_fork();
    instance->chains_.unlock_after_fork();
  }};
  return *instance;
}

dictionary::dictionary() noexcept : overflow_name_{names_.intern("(too many names)", max_names)} {}

trace::name_id dictionary::add_name(std::string_view text, std::uint32_t limit) noexcept {
  if (text.empty()) return trace::no_name;
  const trace::name_id id = names_.intern(text.substr(0, max_name_bytes), limit);
  return id != trace::no_name ? id : overflow_name_;
}

trace::chain_id dictionary::add_chain(std::span<const std::uintptr_t> return_addresses, std::uint32_t limit) noexcept {
  if (return_addresses.empty()) return trace::no_chain;
  return chains_.intern({reinterpret_cast<const char*>(return_addresses.data()), return_addresses.size_bytes()}, limit);
}

std::vector<std::uintptr_t> dictionary::addresses_of(trace::chain_id id) const {
  if (id == trace::no_chain) return {};
  const std::string_view bytes = chains_.at(id);
  std::vector<std::uintptr_t> addresses(bytes.size() / sizeof(std::uintptr_t));
  std::memcpy(addresses.data(), bytes.data(), bytes.size());
  return addresses;
}

}  // namespace ldb::detail
