#pragma once

#include <atomic>
#include <cstddef>
#include <ctime>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "platform.hpp"
#include "response.hpp"

// Responses by path, within a number of bytes. It evicts by second chance, so that a hit needs only a shared lock.
// A response that is being sent outlives its eviction.
class cache {
 public:
  // A response that holds a file open counts for this share of the capacity, which bounds the descriptors too.
  static constexpr std::size_t max_open_files = 128;

  explicit cache(std::size_t capacity_bytes) : capacity_{capacity_bytes} {}

  std::shared_ptr<const response> find(std::string_view path);
  void put(std::string_view path, std::shared_ptr<const response> made);
  void erase(std::string_view path);

  // So that a deleted file gives its space back.
  void close_files_older_than(std::time_t date);

 private:
  struct entry {
    std::string path;
    std::shared_ptr<const response> kept;
    std::size_t cost = 0;
    std::atomic<bool> was_used{false};
  };
  using entries = std::list<entry>;

  // To close a file may take a while, so entries are moved to a list that is destroyed after the unlock.
  void retire(entries::iterator leaving, entries& retired);

  const std::size_t capacity_;
  platform::shared_mutex mutex_;  // guards the rest
  entries oldest_first_;
  std::unordered_map<std::string_view, entries::iterator> by_path_;
  std::size_t used_ = 0;
  std::size_t open_files_ = 0;
};
