// Keeps the recent past in memory, and hands out a dump of it after a slow request.
//
//   none --a slow request--> following --they stop, or it is full--> waiting --the rate allows--> none
//                                ^----------- a much slower request -----'
//
// 1. The dump is begun at once, so the past that it needs cannot be forgotten. It then follows the recording for a
//    moment, for the rest of a stall's victims.
// 2. The limit on the rate delays a dump, and does not drop it. Otherwise a hiccup could hide the stall just after it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "profiler/recorder/flight/history.hpp"

namespace ldb::detail {

struct flight_settings {
  std::size_t bytes = 0;
  std::uint64_t slow_ns = 0;
  std::uint64_t interval_ns = 0;  // the least between two dumps. It doubles while they keep coming
};

class flight_output final : public output {
 public:
  // `deliver` is called on the drain, and must not wait.
  flight_output(const flight_settings& settings, trace::process_info process, std::function<void(flight_dump)> deliver);

  // On the drain, between passes. The limit on the rate does not apply.
  flight_dump dump_now();

  effort wanted_effort() const noexcept override { return effort::least; }
  using output::add;
  void add(const event_batch& batch) override;
  void end_pass(std::uint64_t now) override;
  void finish(std::uint64_t now, const trace::graph_summary& graph) override;

 private:
  flight_history& history() const noexcept { return static_cast<flight_history&>(*bytes_); }
  void count_losses(std::uint64_t total) override { history().set_lost_events(total); }
  void note_slow(const event_batch& batch, std::uint64_t now);
  void complete(flight_dump& begun, std::uint64_t now);
  void hand_out(std::uint64_t now);

  const flight_settings settings_;
  const std::function<void(flight_dump)> deliver_;
  std::uint64_t now_ = 0;

  std::optional<flight_dump> next_;
  bool is_following_ = false;
  std::uint64_t first_slow_ = 0;
  std::uint64_t last_slow_ = 0;

  std::uint64_t allowed_from_ = 0;
  std::uint64_t interval_ns_ = 0;
};

}  // namespace ldb::detail
