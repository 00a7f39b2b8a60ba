// One worker's latest chains and names. The dictionary compares whole keys, which costs three cache misses once the
// kernel has had the CPU for a system call. This goes by a hash of 64 bits alone, and costs one.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/random.hpp"
#include "profiler/recorder/dictionary.hpp"

namespace ldb::detail {

class id_cache {
 public:
  // `look_up` gives the id of the chain that has this digest.
  template <typename LookUp>
  trace::chain_id chain(std::uint64_t digest, LookUp look_up) noexcept {
    return find(digest, look_up);
  }

  trace::name_id name(std::string_view text) noexcept {
    return find(hash_of(text, name_seed), [&] { return dictionary::of_process().name(text); });
  }

  trace::name_id request_name(std::string_view text) noexcept {
    return find(hash_of(text, request_seed), [&] { return dictionary::of_process().request_name(text); });
  }

 private:
  static constexpr std::uint64_t name_seed = 0x13198a2e03707344;
  static constexpr std::uint64_t request_seed = 0xa4093822299f31d0;

  struct entry {
    std::uint64_t hash = 0;
    std::uint32_t id = 0;
  };

  static std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) noexcept {
    return fold_multiply(hash ^ word, golden_ratio);
  }

  static std::uint64_t hash_of(std::string_view text, std::uint64_t seed) noexcept {
    text = text.substr(0, dictionary::max_name_bytes);
    std::uint64_t hash = mixed(seed, text.size());
    std::uint64_t word = 0;
    for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
      std::memcpy(&word, text.data(), sizeof word);
      hash = mixed(hash, word);
    }
    word = 0;
    for (const char letter : text) word = word << 8 | static_cast<unsigned char>(letter);
    return mixed(hash, word);
  }

  template <typename LookUp>
  std::uint32_t find(std::uint64_t hash, LookUp look_up) noexcept {
    entry& known = entries_[hash % entries_.size()];
    if (known.hash != hash) [[unlikely]]
      known = {hash, look_up()};
    return known.id;
  }

  std::array<entry, 256> entries_{};
};

}  // namespace ldb::detail
