// A flat hash table for the ids and addresses of a trace. An insertion or an erasure moves the other entries.
#pragma once

#include <tsl/robin_map.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace ldb::analysis {

// The table uses the lowest bits, in which aligned addresses and strided ids do not differ.
constexpr std::size_t hash_of(std::initializer_list<std::uint64_t> words) noexcept {
  std::uint64_t hash = 0;
  for (const std::uint64_t word : words) {
    hash = (hash ^ word) * 0x9e37'79b9'7f4a'7c15;
    hash ^= hash >> 32;
  }
  return hash;
}

constexpr std::uint64_t paired(std::uint32_t high, std::uint32_t low) noexcept {
  return std::uint64_t{high} << 32 | low;
}

struct id_hash {
  std::size_t operator()(std::uint64_t id) const noexcept { return hash_of({id}); }
};

template <typename Value>
using id_map = tsl::robin_map<std::uint64_t, Value, id_hash>;

// For a key that has hash().
struct member_hash {
  template <typename Key>
  std::size_t operator()(const Key& key) const noexcept {
    return key.hash();
  }
};

template <typename Key, typename Value>
using flat_map = tsl::robin_map<Key, Value, member_hash>;

}  // namespace ldb::analysis
