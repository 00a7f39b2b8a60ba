#include "profiler/analysis/request_scan.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "profiler/analysis/loss_tracker.hpp"

namespace ldb::analysis {
namespace {

using trace::event;
using trace::event_kind;

constexpr std::uint64_t max_waited_ns = std::uint64_t{1} << 62;  // like the format's times, so that sums cannot wrap

class request_scanner {
 public:
  explicit request_scanner(request_scan& result) : result_{result} {}

  void add(const event& happened) {
    switch (happened.kind) {
      case event_kind::context_switch:
        return count_running_time(happened);
      case event_kind::request_begin:
        return begin(happened);
      case event_kind::request_suspend:
      case event_kind::request_resume:
        return change_hands(happened);
      case event_kind::request_end:
        return end(happened);
      case event_kind::loss_begin:
        losses_.begin(happened.worker);
        loss_times_.push_back(happened.time);
        return;
      case event_kind::loss_end:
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
    std::uint64_t running_at_leg_start = 0;
    std::size_t losses_at_leg_start = 0;
  };
  using open_table = std::unordered_map<std::uint64_t, open_request>;

  // How long a thread has run since its first request.
  struct running_clock {
    std::uint64_t total_ns = 0;
    std::uint64_t since = never;

    std::uint64_t read(std::uint64_t now) const noexcept { return total_ns + (since == never ? 0 : now - since); }
  };

  void count_running_time(const event& happened) {
    if (const auto left = clocks_.find(happened.thread); left != clocks_.end()) {
      left->second = {left->second.read(happened.time), never};
      if (static_cast<trace::reason>(happened.detail) == trace::reason::exit) clocks_.erase(left);
    }
    if (const auto entered = clocks_.find(happened.other); entered != clocks_.end())
      entered->second.since = happened.time;
  }

  void start_leg(open_request& request, leg_kind kind, const event& happened) {
    request.leg = {losses_.losing() ? leg_kind::lost : kind, happened.thread};
    request.leg_start = happened.time;
    request.losses_at_leg_start = loss_times_.size();
    if (request.leg.kind == leg_kind::handled)
      request.running_at_leg_start =
          clocks_.try_emplace(happened.thread, running_clock{0, happened.time}).first->second.read(happened.time);
  }

  void end_leg(open_request& request, const event& happened) {
    request_leg& leg = request.leg;
    const bool met_loss = loss_times_.size() > request.losses_at_leg_start;
    const std::uint64_t known_until = met_loss ? loss_times_[request.losses_at_leg_start] : happened.time;
    if (leg.kind == leg_kind::handled && !met_loss) {
      const auto clock = clocks_.find(leg.thread);
      if (happened.thread != leg.thread || clock == clocks_.end()) {
        leg.kind = leg_kind::untracked;
      } else {
        request.record.running_ns += clock->second.read(happened.time) - request.running_at_leg_start;
      }
    }
    leg.duration_ns = known_until - request.leg_start;
    request.record.legs.push_back(leg);
    if (met_loss) request.record.legs.push_back({leg_kind::lost, trace::no_thread, happened.time - known_until});
  }

  // Reuses the memory of the request that ended last.
  open_request& open(std::uint64_t id) {
    if (spare_.empty()) return open_[id];
    spare_.key() = id;
    return open_.insert(std::move(spare_)).position->second;
  }

  void begin(const event& happened) {
    open_request& request = open(happened.object);
    finished_request& record = request.record;
    record.name = happened.name;
    record.first_thread = happened.thread;
    record.begin = happened.time;
    record.waited_ns = std::min(happened.other, max_waited_ns);
    record.running_ns = 0;
    record.legs.clear();
    start_leg(request, leg_kind::handled, happened);
  }

  void change_hands(const event& happened) {
    const auto found = open_.find(happened.object);
    if (found == open_.end()) return;
    end_leg(found->second, happened);
    start_leg(found->second, happened.kind == event_kind::request_resume ? leg_kind::handled : leg_kind::suspended,
              happened);
  }

  void end(const event& happened) {
    const auto found = open_.find(happened.object);
    if (found == open_.end()) {
      ++result_.incomplete;
      return;
    }
    end_leg(found->second, happened);
    finished_request& record = found->second.record;
    record.handler_ns = happened.time - record.begin;
    result_.finished.add(record);
    spare_ = open_.extract(found);
  }

  request_scan& result_;
  open_table open_;
  open_table::node_type spare_;
  std::unordered_map<trace::thread_id, running_clock> clocks_;
  loss_tracker losses_;
  std::vector<std::uint64_t> loss_times_;
};

}  // namespace

request_scan scan_requests(std::istream& input, const pass_hooks& hooks) {
  request_scan result;
  request_scanner scanner{result};
  result.facts = read_pass(input, [&](const event& happened) { scanner.add(happened); }, hooks);
  scanner.finish();
  return result;
}

}  // namespace ldb::analysis
