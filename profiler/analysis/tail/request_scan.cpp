#include "profiler/analysis/tail/request_scan.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "profiler/analysis/loss_tracker.hpp"
#include "profiler/analysis/tail/stop_finder.hpp"

namespace ldb::analysis {
namespace {

constexpr std::uint64_t max_waited_ns = std::uint64_t{1} << 62;  // like the format's times, so that sums cannot wrap
constexpr std::uint64_t max_weight = 1 << 16;
constexpr std::uint64_t least_noted_turn_ns = 25'000;

class request_scanner {
 public:
  explicit request_scanner(request_scan& result) : result_{result} {}

  void add(const trace::event& happened) {
    using enum trace::event_kind;
    switch (happened.kind) {
      case spawn:
      case earlier_thread:
        if (happened.object != 0) request_of_[happened.thread] = happened.object;
        return;
      case context_switch:
        end_turn(happened);
        if (static_cast<trace::reason>(happened.detail) == trace::reason::exit) request_of_.erase(happened.thread);
        return;
      case request_begin:
        end_turn(happened);
        return begin(happened);
      case request_suspend:
      case request_resume:
        end_turn(happened);
        return change_hands(happened);
      case request_end:
        end_turn(happened);
        return end(happened);
      case skip_begin:
        return begin_skip(happened);
      case skip_end:
        return end_skip(happened.time);
      case earlier_request:
        return carry(happened);
      case weight:
        weight_ = std::min(happened.object, max_weight);
        return;
      case loss_begin:
        losses_.begin(happened.worker);
        loss_times_.push_back(happened.time);
        return;
      case loss_end:
        losses_.end(happened.worker);
        return;
      default:
        return;
    }
  }

  void finish() { result_.incomplete += open_.size(); }

 private:
  struct open_request {
    finished_request record;
    request_leg leg;  // the one in progress
    std::uint64_t leg_start = 0;
    std::size_t losses_at_leg_start = 0;
    bool is_in_doubt = false;
  };

  void end_turn(const trace::event& happened) {
    if (happened.worker == trace::no_worker) return;

    const std::uint64_t start = std::exchange(turn_starts_[happened.worker], happened.time);
    const std::uint64_t length_ns = happened.time - std::max(start, whole_since_);
    if (length_ns >= least_noted_turn_ns) note_long_turn(happened.thread, length_ns);
  }

  [[gnu::noinline]] void note_long_turn(trace::thread_id thread, std::uint64_t length_ns) {
    const auto id = request_of_.find(thread);
    auto found = id != request_of_.end() ? open_.find(id->second) : open_.end();
    if (found == open_.end()) return;
    std::uint64_t& longest_ns = found.value().record.longest_turn_ns;
    longest_ns = std::max(longest_ns, length_ns);
  }

  void start_leg(open_request& request, leg_kind kind, const trace::event& happened) {
    request.leg = {losses_.losing() ? leg_kind::lost : kind, happened.thread};
    request.leg_start = happened.time;
    request.losses_at_leg_start = loss_times_.size();
    request_of_[happened.thread] = kind == leg_kind::handled ? happened.object : 0;
  }

  void end_leg(open_request& request, const trace::event& happened) {
    request_leg& leg = request.leg;
    const bool met_loss = loss_times_.size() > request.losses_at_leg_start;
    const std::uint64_t known_until = met_loss ? loss_times_[request.losses_at_leg_start] : happened.time;
    if (leg.kind == leg_kind::suspended) leg.thread = met_loss ? trace::no_thread : happened.thread;
    if (leg.kind == leg_kind::handled && !met_loss && happened.thread != leg.thread)
      leg = {leg_kind::taken_over, happened.thread};
    leg.duration_ns = known_until - request.leg_start;

    std::vector<request_leg>& legs = request.record.legs;
    if (legs.empty() && leg.kind == leg_kind::handled && !met_loss && happened.kind == trace::event_kind::request_end)
      return;
    legs.push_back(leg);
    if (met_loss) legs.push_back({leg_kind::lost, trace::no_thread, happened.time - known_until});
  }

  void begin(const trace::event& happened) {
    open_request& request = open_[happened.object];
    finished_request& record = request.record;
    record.id = happened.object;
    record.name = happened.name;
    record.first_thread = happened.thread;
    record.begin = happened.time;
    record.waited_ns = std::min(happened.other, max_waited_ns);
    record.legs.clear();
    start_leg(request, leg_kind::handled, happened);
  }

  void change_hands(const trace::event& happened) {
    auto found = open_.find(happened.object);
    if (found == open_.end()) return;
    end_leg(found.value(), happened);
    start_leg(found.value(),
              happened.kind == trace::event_kind::request_resume ? leg_kind::handled : leg_kind::suspended, happened);
  }

  // Any open request may end in it, unseen.
  void begin_skip(const trace::event& happened) {
    for (auto each = open_.begin(); each != open_.end(); ++each) {
      open_request& request = each.value();
      end_leg(request, {.time = happened.time, .thread = request.leg.thread});
      start_leg(request, leg_kind::skipped, happened);
      request.is_in_doubt = true;
    }
    forget(request_of_);
  }

  void end_skip(std::uint64_t now) {
    for (auto each = open_.begin(); each != open_.end();)
      each = each->second.is_in_doubt ? open_.erase(each) : std::next(each);
    whole_since_ = now;
  }

  void carry(const trace::event& told) {
    using enum trace::request_step;
    const auto step = static_cast<trace::request_step>(told.detail);
    if (step <= began_elsewhere && !open_.contains(told.object)) {
      begin(told);
      if (step == began_elsewhere) open_[told.object].leg.kind = leg_kind::skipped;
      return;
    }
    auto found = open_.find(told.object);
    if (found == open_.end()) return;
    found.value().is_in_doubt = false;
    if (step == began_elsewhere) return;
    end_leg(found.value(), told);
    start_leg(found.value(), step == suspended ? leg_kind::suspended : leg_kind::handled, told);
  }

  void end(const trace::event& happened) {
    auto found = open_.find(happened.object);
    if (found == open_.end()) {
      ++result_.incomplete;
      return;
    }
    end_leg(found.value(), happened);
    finished_request& record = found.value().record;
    record.handler_ns = happened.time - record.begin;
    record.weight = weight_;
    result_.finished.add(record);
    if (record.name >= result_.counts.size()) result_.counts.resize(record.name + std::size_t{1});
    ++result_.counts[record.name];
    if (!result_.slowest || record.latency_ns() > result_.slowest->latency_ns()) result_.slowest = record;
    open_.erase(happened.object);
  }

  request_scan& result_;
  id_map<open_request> open_;
  id_map<std::uint64_t> request_of_;  // by thread: the last that it took up, or inherited
  std::vector<std::uint64_t> turn_starts_ = std::vector<std::uint64_t>(trace::no_worker);
  loss_tracker losses_;
  std::vector<std::uint64_t> loss_times_;
  std::uint64_t whole_since_ = 0;  // the end of the last skip
  std::uint64_t weight_ = 1;
};

}  // namespace

request_scan scan_requests(std::istream& input, unwinder& stacks, pass_hooks hooks) {
  request_scan result;
  request_scanner scanner{result};
  stop_finder stops;
  hooks.sample = [&](const trace::sample& taken, const trace::reader& source) {
    result.samples.add(taken, stacks.unwind(taken, source.defined()));
  };
  const auto add = [&](const trace::event& happened) {
    scanner.add(happened);
    stops.add(happened);
    if (happened.kind >= trace::event_kind::loss_begin) result.generations.add(happened);
  };
  result.facts = read_pass(input, add, hooks);
  scanner.finish();
  result.stops = stops.finish();
  result.samples.finish();
  if (result.facts.truncated) result.generations.cut_short();
  return result;
}

}  // namespace ldb::analysis
