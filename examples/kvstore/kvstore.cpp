// A map under a lock, with a bug that a CPU profiler does not show: snapshot() holds the lock while it writes.
// The store is the example from the talk "LDB: An Efficient Latency Profiling Tool for Multithreaded Applications".
#include "kvstore.hpp"

#include <chrono>
#include <fstream>
#include <iostream>
#include <ldb/ldb.hpp>
#include <mutex>
#include <optional>

#include "commands.hpp"
#include "store.hpp"

namespace {

constexpr std::chrono::milliseconds pause_between_snapshots{10};
constexpr std::size_t batch_bytes = 8 << 10;

store db;
ldb::mutex db_mutex{"db"};

}  // namespace

// The bug. Until the last line is written, every request waits for the lock, and this worker runs nothing else.
[[gnu::noinline]] bool snapshot(const std::string& path) {
  std::ofstream out{path};
  const std::lock_guard lock{db_mutex};
  for (const auto& [key, value] : db) out << key << ", " << value << std::endl;  // NOLINT(performance-avoid-endl)
  return out.good();
}

// The cure has two halves. The lock is held only to copy a batch, and the calls that block leave the worker.
// The price is that a snapshot no longer shows a single moment.
[[gnu::noinline]] bool save_in_batches(const std::string& path) {
  std::ofstream out;
  ldb::blocking([&] { out.open(path); });
  for (std::optional<std::string> next_key = ""; next_key;) {
    std::string batch;
    {
      const std::lock_guard lock{db_mutex};
      auto entry = db.lower_bound(*next_key);
      for (; entry != db.end() && batch.size() < batch_bytes; ++entry)
        batch.append(entry->first).append(", ").append(entry->second).append("\n");
      next_key = entry == db.end() ? std::nullopt : std::optional{entry->first};
    }
    ldb::blocking([&] { out << batch; });
  }
  ldb::blocking([&] { out.close(); });
  return out.good();
}

void background_thread(snapshot_mode mode, const std::string& path) {
  if (mode == snapshot_mode::off) return;
  bool failing = false;
  do {
    const bool written = mode == snapshot_mode::locked ? snapshot(path) : save_in_batches(path);
    if (!written && !failing) std::cerr << "kvstore: cannot write the snapshot to " << path << "; is the disk full?\n";
    failing = !written;
  } while (ldb::sleep_for(pause_between_snapshots));
}

void preload(std::size_t keys) {
  const std::lock_guard lock{db_mutex};
  for (std::size_t index = 0; index < keys; ++index) db["preloaded:" + std::to_string(index)] = std::to_string(index);
}

void request_handler(resp::command& command, std::string& replies) {
  const std::string_view name = identify(command);
  const ldb::request request{name};

  if (name == "GET") {
    const std::lock_guard lock{db_mutex};
    const auto entry = db.find(command[1]);
    if (entry == db.end()) return resp::add_null(replies);
    resp::add_string(replies, entry->second);
  } else if (name == "SET") {
    const std::lock_guard lock{db_mutex};
    db[command[1]] = std::move(command[2]);
    resp::add_status(replies, "OK");
  } else if (name == "DEL") {
    const std::lock_guard lock{db_mutex};
    std::size_t removed = 0;
    for (std::size_t index = 1; index < command.size(); ++index) removed += db.erase(command[index]);
    resp::add_integer(replies, removed);
  } else {
    answer_without_store(name, command, replies);
  }
}
