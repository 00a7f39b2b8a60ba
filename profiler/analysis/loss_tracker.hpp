#pragma once

#include <cstdint>
#include <set>

namespace ldb::analysis {

// Tells when events may be missing. Threads migrate and share locks, so a worker that drops events may have done
// anything to any of them: a loss on one worker counts as a loss everywhere.
class loss_tracker {
 public:
  // False if a loss of that worker was already open, or not open.
  bool begin(std::uint16_t worker) {
    ++losses_;
    return losing_.insert(worker).second;
  }
  bool end(std::uint16_t worker) { return losing_.erase(worker) != 0; }

  // What was left out on purpose is just as unknown.
  void note_skip() noexcept { ++losses_; }

  bool losing() const noexcept { return !losing_.empty(); }
  std::uint64_t losses() const noexcept { return losses_; }

 private:
  std::set<std::uint16_t> losing_;
  std::uint64_t losses_ = 0;
};

// Empties a hash table and its buckets. clear() keeps the buckets, and would pay for them again at every loss.
template <typename Table>
void forget(Table& table) {
  Table{}.swap(table);
}

}  // namespace ldb::analysis
