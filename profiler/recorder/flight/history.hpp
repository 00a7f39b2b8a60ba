// The latest blocks of a trace, in memory of a fixed size. The events of a block that has to go pass through a ledger,
// which so knows what was going on where the others begin.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "profiler/recorder/flight/dump.hpp"
#include "profiler/recorder/ledger.hpp"

namespace ldb::detail {

class flight_history final : public destination {
 public:
  explicit flight_history(std::size_t bytes) noexcept : most_bytes_{bytes} {}

  void write(std::string_view block) override;
  void set_lost_events(std::uint64_t total) noexcept { lost_events_ = total; }

  // With every block that is here now.
  flight_dump begin_dump();

  // Until it is finished, it gets every block that comes, too. One at a time, and it must stay in place.
  void follow(flight_dump& begun) noexcept;
  std::size_t bytes_followed() const noexcept { return bytes_followed_; }

  void finish_dump(flight_dump& begun, std::uint64_t now);

 private:
  struct kept_block {
    shared_bytes bytes;
    std::uint64_t lost_events = 0;  // until then
  };

  void forget_oldest();

  const std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::deque<kept_block> blocks_;
  std::string definitions_;
  std::uint64_t lost_events_ = 0;

  flight_dump* follower_ = nullptr;
  std::size_t bytes_followed_ = 0;

  // As of the oldest block.
  ledger ledger_;
  bool has_forgotten_ = false;
  std::uint64_t start_time_ = 0;
  std::uint64_t lost_before_ = 0;
  past_loss last_loss_;
  std::string mappings_;
};

}  // namespace ldb::detail
