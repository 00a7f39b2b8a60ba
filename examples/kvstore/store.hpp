// A map of strings, in order, with an index that finds a key without walking the tree.
#pragma once

#include <tsl/robin_map.h>

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

class store {
 public:
  using iterator = std::map<std::string, std::string>::iterator;

  store() = default;
  store(const store&) = delete;
  store& operator=(const store&) = delete;

  iterator begin() { return entries_.begin(); }
  iterator end() { return entries_.end(); }
  iterator lower_bound(const std::string& key) { return entries_.lower_bound(key); }

  iterator find(std::string_view key) {
    const std::size_t hash = hash_of(key);
    const index& part = part_for(hash);
    const auto found = part.find(key, hash);
    return found != part.end() ? found->second : end();
  }

  std::string& operator[](const std::string& key) {
    auto entry = find(key);
    if (entry == end()) {
      entry = entries_.try_emplace(key).first;
      part_for(hash_of(key)).emplace(entry->first, entry);
    }
    return entry->second;
  }

  std::size_t erase(const std::string& key) {
    part_for(hash_of(key)).erase(key);
    return entries_.erase(key);
  }

 private:
  // Its keys are those in entries_. It keeps their hashes, so that a search fetches no key but the right one.
  using index = tsl::robin_map<std::string_view, iterator, std::hash<std::string_view>, std::equal_to<>,
                               std::allocator<std::pair<std::string_view, iterator>>, true>;

  static std::size_t hash_of(std::string_view key) { return std::hash<std::string_view>{}(key); }
  index& part_for(std::size_t hash) { return parts_[(hash >> 32) % parts_.size()]; }

  std::map<std::string, std::string> entries_;
  std::array<index, 256> parts_;  // a single table would stop every request while it grew
};
