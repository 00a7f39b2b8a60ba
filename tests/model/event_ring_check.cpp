// A worker writes more events than its ring holds, while the drain reads them.
#include "profiler/recorder/event_ring.hpp"
#include "tests/model/checks.hpp"
#include "tests/model/threads.hpp"

namespace ldb::model {
namespace {

using namespace detail;

constexpr std::size_t ring_events = 8;  // the fewest that a ring can have

trace::event numbered_event(std::uint64_t number) noexcept {
  return {.time = number, .kind = trace::event_kind::wake, .thread = number, .other = number, .object = number};
}

// Every event must come whole and in its turn, or be counted in a gap that is marked at both ends.
class ring_reader {
 public:
  explicit ring_reader(event_ring& ring) noexcept : ring_{ring} {}

  void drain() noexcept {
    ring_.start_reading();
    for (; const trace::event* const happened = ring_.front(); ring_.pop()) take(*happened);
    ring_.finish_reading();
  }

  // Once the worker has ended.
  void account_for(std::uint64_t pushed) noexcept {
    drain();
    if (ring_.is_losing()) ring_.try_to_end_gap(pushed);
    drain();
    expect(!is_in_gap_ && next_ == pushed, "every event is read or counted as lost");
    expect(ring_.lost() == lost_, "the ring's count of losses is that of the gaps");
    expect(ring_.fill() == 0, "the ring ends empty");
    sometimes(pushed - lost_ > ring_events, "is a place in the ring used again");
    sometimes(has_resumed_, "does recording resume after a gap");
  }

 private:
  void take(const trace::event& happened) noexcept {
    expect(is_in_gap_ == (happened.kind == trace::event_kind::loss_end), "a gap holds nothing, and has both ends");
    is_in_gap_ = happened.kind == trace::event_kind::loss_begin;
    if (happened.kind == trace::event_kind::loss_end) {
      next_ += happened.object;
      lost_ += happened.object;
    } else if (!is_in_gap_) {
      expect(happened == numbered_event(next_++), "events come whole, once and in order");
      has_resumed_ = lost_ > 0;
    }
  }

  event_ring& ring_;
  std::uint64_t next_ = 0;
  std::uint64_t lost_ = 0;
  bool is_in_gap_ = false;
  bool has_resumed_ = false;
};

template <std::uint64_t Events, int Passes>
void worker_and_drain() {
  event_ring ring{ring_events * sizeof(trace::event), 0};
  ring_reader reader{ring};
  {
    const plain_thread worker{[&] {
      for (std::uint64_t number = 0; number < Events; ++number) ring.push(numbered_event(number));
    }};
    for (int pass = 0; pass < Passes; ++pass) reader.drain();
  }
  reader.account_for(Events);
}

// The scanner asks how full the ring is. It must not see the drain ahead of the worker.
void fill_seen_by_a_third_thread() {
  event_ring ring{ring_events * sizeof(trace::event), 0};
  const plain_thread worker{[&] { ring.push(numbered_event(0)); }};
  const plain_thread drain{[&] { ring_reader{ring}.drain(); }};
  expect(ring.fill() <= 1, "a ring is at most full");
}

}  // namespace

check event_ring_check() {
  return {.name = "event_ring",
          .subjects = {"profiler/recorder/event_ring.hpp", "profiler/recorder/event_ring.cpp"},
          .scenarios = {{"fill_seen_by_a_third_thread", fill_seen_by_a_third_thread, every_schedule(3)},
                        {"once_around", worker_and_drain<10, 2>, every_schedule(3)},
                        {"three_times_around", worker_and_drain<24, 8>, random_schedules(5'000)}},
          .excuses = {}};
}

}  // namespace ldb::model
