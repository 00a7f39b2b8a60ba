// What the scheduler did: each worker's turns, the states of the chosen threads, and a flow from each spawn or wake to
// the turn that it led to.
//
// 1. A spawn or a wake is written together with its turn. Only then is it known that the flow has both of its ends.
// 2. No flow crosses a loss, which may have taken the turn that it belongs to.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "profiler/analysis/id_map.hpp"
#include "profiler/analysis/loss_tracker.hpp"
#include "profiler/export/perfetto/tracks.hpp"

namespace ldb::exporting::perfetto {

class turn_tracks {
 public:
  explicit turn_tracks(canvas& page);

  void add(const trace::event& happened);
  void finish(std::uint64_t end_time);

 private:
  enum class phase : std::uint8_t { unknown, runnable, running, waiting };

  struct thread_state {
    thread_origin origin{};
    bool is_counted_live = false;
    phase doing = phase::unknown;
    std::uint64_t since = 0;
    std::uint64_t losses = 0;  // how many had begun by then
    std::uint16_t worker = trace::no_worker;
    trace::reason waits_in = trace::reason::none;
    trace::chain_id waits_at = trace::no_chain;
    std::optional<trace::event> readied_by{};  // the spawn or wake that has had no turn yet
  };

  struct turn {
    trace::thread_id thread = trace::no_thread;
    thread_origin origin{};
    std::uint64_t start = 0;
    std::optional<trace::event> readied_by{};
  };

  thread_state& state_of(trace::thread_id id);
  void spawn(const trace::event& happened);
  void introduce(const trace::event& told);
  void carry_state(const trace::event& told);
  void begin_skip(std::uint64_t time);
  void wake(const trace::event& happened);
  void leave(const trace::event& happened);
  void run(const trace::event& happened);
  void begin_loss(const trace::event& happened);
  void enter(trace::thread_id id, thread_state& thread, std::uint64_t time, phase doing);
  void write_state(trace::thread_id id, const thread_state& thread, std::uint64_t end);
  void end_turn(std::uint16_t worker, std::uint64_t time, std::string_view why, const trace::event& ending = {});
  flow_id mark(std::optional<trace::event>& readied_by, bool with_flow);

  canvas& page_;
  counter runnable_;
  counter live_;
  analysis::id_map<thread_state> threads_;
  std::map<std::uint16_t, turn> turns_;  // by worker
  analysis::loss_tracker losses_;
  flow_id last_flow_ = no_flow;
};

}  // namespace ldb::exporting::perfetto
