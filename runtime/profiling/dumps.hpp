// Saves a flight recording's dumps, within the limits on their rate and their total size.
//
// 1. A dump gets its name only once it is whole, and never the name of a file that is there.
// 2. To stay within the size it deletes the oldest, but only of those that this process numbered, and that are still
//    the files which it wrote.
#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <ldb/result.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/clock.hpp"
#include "profiler/recorder/flight/dump.hpp"

namespace ldb::detail {

class dump_saver {
 public:
  // Throws std::system_error.
  dump_saver(std::filesystem::path base, std::size_t most_bytes);
  dump_saver(const dump_saver&) = delete;
  ~dump_saver() { finish(); }

  // For the drain. A kernel thread of its own saves it, and says so on stderr. If that is still busy, only the one
  // with the slowest request waits.
  void save_later(flight_dump taken);

  // Waits for that thread, which then ends.
  void finish();

  // Whether one more may be asked for now.
  bool take_turn();

  // With an empty path it takes the next number. Gives the path.
  result<std::string> save(const encoded_dump& whole, const std::filesystem::path& path);

 private:
  struct saved_file {
    std::filesystem::path path;
    std::size_t bytes = 0;
    ino_t inode = 0;
  };

  void run() noexcept;
  void save_and_tell(flight_dump taken);
  result<std::string> save_numbered(const encoded_dump& whole);
  void make_room(std::size_t bytes);

  const std::filesystem::path base_;
  const std::size_t most_bytes_;

  std::mutex files_mutex_;  // guards the next four
  std::deque<saved_file> saved_;
  std::size_t saved_bytes_ = 0;
  std::uint64_t last_number_ = 0;
  bool has_deleted_ = false;

  std::mutex mutex_;  // guards the rest; never held while a file is written
  std::condition_variable changed_;
  std::optional<flight_dump> waiting_;
  instant turns_used_until_ = 0;
  bool is_finishing_ = false;
  std::thread thread_;
};

}  // namespace ldb::detail
