// A map of strings, in order, with an index that finds a key without walking the tree.
#pragma once

#include <tsl/robin_map.h>

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

class store {
 public:
  using iterator = std::map<std::string, std::string>::iterator;

  iterator begin() { return entries_.begin(); }
  iterator end() { return entries_.end(); }
  iterator lower_bound(const std::string& key) { return entries_.lower_bound(key); }

  iterator find(std::string_view key) {
    const auto found = index_.find(key);
    return found != index_.end() ? found->second : end();
  }

  std::string& operator[](const std::string& key) {
    auto entry = find(key);
    if (entry == end()) {
      entry = entries_.try_emplace(key).first;
      index_.emplace(entry->first, entry);
    }
    return entry->second;
  }

  std::size_t erase(const std::string& key) {
    index_.erase(key);
    return entries_.erase(key);
  }

 private:
  std::map<std::string, std::string> entries_;
  tsl::robin_map<std::string_view, iterator> index_;  // its keys are those in entries_
};
