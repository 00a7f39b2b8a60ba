// Follows one thread through its scopes, turns and waits, and counts each when it ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "profiler/analysis/diff/call_nest.hpp"
#include "profiler/analysis/diff/survey.hpp"

namespace ldb::analysis::diff {

// What all the threads of one trace share.
struct replay_context {
  const survey& known;
  path_table& table;
  run_summary& run;
  std::size_t kept_calls = 0;  // in all the nests
};

struct open_request {
  std::uint64_t id = 0;
  path_id path = no_path;
  std::size_t window = 0;
};

// Before any other call, advance() must have brought it to the moment in question.
class thread_paths {
 public:
  enum class phase : std::uint8_t { unknown, running, descheduled, in_kernel, blocked, runnable };

  thread_paths(replay_context& shared, trace::thread_id id, std::uint64_t now);

  void advance(std::uint64_t now);

  void spawn(const trace::event& happened);
  void run_on(std::uint16_t worker);
  void is_seen_on(std::uint16_t worker);  // a trace that begins midway may have no switch to it
  void stop(const trace::event& happened);
  void wake(std::uint64_t now, std::uint64_t late_ns);  // advances by itself
  void kernel_switch(const trace::event& happened);

  void enter(const open_request& request);
  bool leave(std::uint64_t request, bool has_ended);  // false if it was not in it
  const open_request* find_request(std::uint64_t id) const;

  void add(const trace::zone_edge& edge);
  void add(const trace::event& happened, const timed_call& call);
  void add_sample(step_id where, trace::sample_kind kind);

  // Counts the calls that have returned, to make room.
  void count_calls();
  // Nothing that is open will be seen to end.
  void abandon();

 private:
  struct clock {
    double running_ns = 0;
    double blind_ns = 0;
    double coarse_ns = 0;
    double descheduled_ns = 0;
    double waits = 0;
  };

  struct scope {
    path_id path = outside;
    trace::name_id zone = trace::no_name;
    open_request request{};
    std::size_t window = window_count;  // that of its request, if it is in one
    std::uint64_t begin = 0;
    double running_before_ns = 0;
    bool is_counted = true;
    clock own{};
    call_nest calls{};
  };

  struct turn_sample {
    step_id where = no_step;
    std::size_t window = 0;
    double ns = 0;
    bool is_first = false;
  };

  void close(std::size_t index, bool is_counted);
  void count_turn(blocking_point to);
  void count_wait(step_id step, double ns);
  void note(const call_nest::interlude& between);
  void lose_zones();
  bool is_fine(const clock& own) const;
  bool is_lifelong(std::uint64_t begin) const;
  bool is_whole(std::uint64_t begin) const { return shared_.known.absent.between(begin, now_) == 0; }
  std::size_t window_of(const scope& open, std::uint64_t time) const;

  replay_context& shared_;
  trace::thread_id id_;
  std::uint64_t now_;
  phase phase_ = phase::unknown;
  std::uint16_t worker_ = trace::no_worker;
  bool woken_early_ = false;
  double running_ns_ = 0;
  std::vector<scope> scopes_{1};  // the first is `outside`, and its clock is that of the turn
  std::size_t unkept_zones_ = 0;  // open beyond the limit

  blocking_point last_stop_;  // its reason is none if it was not seen
  step_id wait_ = no_step;
  std::uint64_t wait_began_ = 0;
  std::uint64_t turn_began_ = 0;
  double running_at_sample_ns_ = 0;
  bool is_sampled_ = false;
  bool has_served_ = false;  // in this turn
  std::vector<turn_sample> samples_;
};

}  // namespace ldb::analysis::diff
