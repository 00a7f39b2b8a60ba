#include "profiler/recorder/scanner.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/check.hpp"
#include "base/service_thread.hpp"
#include "profiler/recorder/dictionary.hpp"

namespace ldb::detail {
namespace {

constexpr std::int64_t review_period = 100 * millisecond;
constexpr std::int64_t idle_time_before_dormancy = 50 * millisecond;
constexpr std::uint64_t periods_in_a_gap = 2;
constexpr std::int64_t least_notable_lateness = 2 * millisecond;  // even without frames: it says when a stop began
constexpr double crowded_share = 0.25;                            // of its time in gaps
constexpr long fewest_crowding_preemptions = 5;

constexpr std::int64_t arrivals_period = 250 * microsecond;
constexpr std::size_t most_waiting_samples = 1024;
constexpr std::int64_t least_age_of_open_call = 100 * microsecond;
constexpr std::int64_t longest_silence_on_open_call = 100 * millisecond;

long own_preemptions() noexcept {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

void raise_to(atomic<std::uint64_t>& word, std::uint64_t value) noexcept {
  for (std::uint64_t seen = word.load(relaxed); seen < value && !word.compare_exchange_weak(seen, value, relaxed);)
    continue;
}

}  // namespace

scanner::scanner(const probe_settings& settings, const tick_clock& clock, std::function<void(const trace::event&)> tell,
                 std::function<void()> watch)
    : settings_{settings},
      clock_{clock},
      tell_{std::move(tell)},
      watch_{std::move(watch)},
      pacer_{settings.tick, settings.sample_period, settings.slow} {
  signals_.wake_up = &wake_up_;
  signals_.horizon_lag.store(
      settings.tick == 0 ? scanner_signals::logs_every_call : clock.ticks_in(pacer::sleeping_period), relaxed);
}

void scanner::add(probe& watched) {
  const std::lock_guard lock{mutex_};
  probes_.push_back(&watched);

  if (thread_.joinable() || is_stopping_.load(relaxed)) return;
  try {
    thread_ = start_service_thread("ldb-scanner", [this] { run(); });
  } catch (const std::system_error& error) {
    is_stopping_.store(true, relaxed);
    warn(std::string{"cannot start the scanner: "} + error.what() + ". Only calls that wait will be timed");
  }
}

void scanner::remove(probe& watched) {
  const std::lock_guard lock{mutex_};
  std::erase(probes_, &watched);
}

void scanner::set_workers(std::size_t count) noexcept { workers_.store(count, relaxed); }

void scanner::set_effort(effort wanted) noexcept {
  effort_.store(wanted, relaxed);
  must_review_.store(true, release);
}

std::int64_t scanner::tick_with(effort wanted) const noexcept {
  if (ldb_frame_levels.load(relaxed) == 0 || settings_.tick == 0) return 0;
  const bool has_spare_cpu = workers_.load(relaxed) < settings_.cpus;
  return pacer{settings_.tick, settings_.sample_period, settings_.slow}
      .choose({0, true, has_spare_cpu, false, wanted})
      .period;
}

void scanner::stop() {
  std::unique_lock lock{mutex_};
  is_stopping_.store(true, relaxed);
  std::thread running = std::move(thread_);
  lock.unlock();
  wake_up_.give();
  if (running.joinable()) running.join();
}

std::vector<trace::sample> scanner::take_samples() {
  const std::lock_guard lock{samples_mutex_};
  return std::exchange(samples_, {});
}

void scanner::run() {
  prctl(PR_SET_TIMERSLACK, 1UL);
  ask_for_short_slices();
  last_tick_ = last_activity_ = last_review_ = clock_.after();
  try {
    while (!is_stopping_.load(relaxed)) {
      std::unique_lock lock{mutex_};
      const std::uint64_t now = clock_.after() & ~made_by_worker;
      if (tick(now)) last_activity_ = now;
      account_for(now);
      const std::size_t workers = workers_.load(relaxed);
      if (period_ == 0 || (workers != workers_reviewed_ && workers > 0) || must_review_.load(relaxed) ||
          levels_ != ldb_frame_levels.load(relaxed) || clock_.nanoseconds_between(last_review_, now) >= review_period)
        review(now);
      attend(now);
      watch_arrivals(now);
      lock.unlock();
      if (clock_.nanoseconds_between(last_watch_, now) >= millisecond) {
        last_watch_ = now;
        is_watching_.store(pace_.spins, relaxed);
        if (pace_.spins) watch_();
      }

      if (clock_.nanoseconds_between(last_activity_, now) < idle_time_before_dormancy) {
        wait_for_next_tick();
      } else {
        lie_dormant();
      }
    }
    const std::lock_guard lock{mutex_};
    account_for(clock_.after());
    review(last_tick_);
  } catch (const std::bad_alloc&) {
    warn("out of memory for the scanner. From here on only calls that wait are timed");
  }
}

// Gives whether any thread has run since the last one.
bool scanner::tick(std::uint64_t now) {
  bool is_any_running = false;
  std::uint64_t turns = 0;
  for (probe* const each : probes_) {
    thread_words& words = each->words;
    turns += words.turn.load(relaxed);
    const bool is_running = words.thread.load(relaxed) != trace::no_thread;
    is_any_running |= is_running;
    if (levels_ == 0) continue;
    raise_to(words.generation, now);  // also if it is idle: it may be about to publish a time that it read long ago
    if (is_running && settings_.tick != 0) words.horizon.store(last_tick_, relaxed);
  }
  return std::exchange(turns_, turns) != turns || is_any_running;
}

void scanner::account_for(std::uint64_t now) {
  const std::uint64_t earlier = std::exchange(last_tick_, now);
  // Not `now`: it may have been descheduled between that reading and the moment that the workers got it.
  const std::uint64_t passed = clock_.after() - earlier;
  if (passed <= period_ + std::min((periods_in_a_gap - 1) * period_, clock_.ticks_in(least_notable_lateness))) {
    ++regular_ticks_;
    regular_time_ += now - earlier;
  } else {
    gap_time_ += now - earlier;
    if (levels_ != 0 || (period_ != 0 && passed >= clock_.ticks_in(least_notable_lateness)))
      tell_({.kind = trace::event_kind::scanner_gap, .object = earlier});
  }
}

void scanner::review(std::uint64_t now) {
  const long preemptions = own_preemptions();
  const bool was_crowded_out =
      pace_.spins && preemptions - std::exchange(preemptions_, preemptions) >= fewest_crowding_preemptions &&
      static_cast<double>(gap_time_) > crowded_share * static_cast<double>(clock_.ticks_in(review_period));
  const bool had_frames = std::exchange(levels_, ldb_frame_levels.load(relaxed)) != 0;
  if (const std::size_t workers = workers_.load(relaxed))
    workers_reviewed_ = workers;  // between runtimes it keeps its pace
  must_review_.exchange(false, acquire);
  pace_ = pacer_.choose(
      {monotonic_now(), levels_ != 0, workers_reviewed_ < settings_.cpus, was_crowded_out, effort_.load(relaxed)});
  period_ = clock_.ticks_in(pace_.period);
  if (settings_.tick != 0) signals_.horizon_lag.store(periods_in_a_gap * period_, relaxed);

  if (levels_ != 0) {
    const int flags =
        (pace_.spins ? trace::scanner_spins : 0) | ((levels_ & LDB_HAS_RECORDS) != 0 ? trace::scanner_reads_frames : 0);
    tell_(
        {.kind = trace::event_kind::ticks,
         .detail = static_cast<std::uint8_t>(flags),
         .other = had_frames && regular_ticks_ > 0 ? clock_.nanoseconds_between(0, regular_time_) / regular_ticks_ : 0,
         .object = static_cast<std::uint64_t>(settings_.tick == 0 ? 0 : pace_.period)});
  }
  regular_ticks_ = regular_time_ = gap_time_ = 0;
  last_review_ = now;
}

// These take system calls. While it spins it gives one probe a turn at each tick, so that the ticks stay even.
void scanner::attend(std::uint64_t now) {
  for (std::size_t count = pace_.spins ? std::min<std::size_t>(probes_.size(), 1) : probes_.size(); count > 0;
       --count) {
    probe& watched = *probes_[next_attended_++ % probes_.size()];
    if (watched.words.thread.load(relaxed) == unknown_turn) continue;
    if ((levels_ & LDB_HAS_RECORDS) != 0 && watched.words.thread.load(relaxed) != trace::no_thread)
      read_frames(watched, now);

    std::optional<trace::sample> taken = watched.samples ? watched.samples->attend(now) : std::nullopt;
    if (!taken) continue;
    taken->worker = watched.worker;
    const std::lock_guard lock{samples_mutex_};
    if (samples_.size() < most_waiting_samples) {
      samples_.push_back(std::move(*taken));
    } else {
      add_as_owner(lost_samples_, 1);
    }
  }
}

bool scanner::is_any_turn_long(std::uint64_t now) const noexcept {
  return std::ranges::any_of(probes_, [&](const probe* each) {
    return each->worker != trace::no_worker && each->words.thread.load(relaxed) != trace::no_thread &&
           clock_.nanoseconds_between(each->words.turn_began.load(relaxed), now) >= arrivals_period;
  });
}

void scanner::watch_arrivals(std::uint64_t now) {
  if (!arrivals_.is_in_use() || clock_.nanoseconds_between(last_arrivals_, now) < arrivals_period) return;
  last_arrivals_ = now;
  if (is_any_turn_long(now)) arrivals_.look();
}

// Between ticks that are far apart, a long turn still gets its samples.
void scanner::attend_long_turns(std::uint64_t next_tick) {
  const std::int64_t pause = std::max(settings_.sample_period, arrivals_period);
  const std::uint64_t pause_ticks = clock_.ticks_in(pause);
  for (bool is_first = true; settings_.sample_period > 0 && !is_stopping_.load(relaxed); is_first = false) {
    const std::uint64_t now = clock_.after();
    if (now + pause_ticks + pause_ticks / 2 > next_tick) return;
    std::unique_lock lock{mutex_};
    if (!is_any_turn_long(now)) return;
    if (!is_first) attend(now);
    watch_arrivals(now);
    lock.unlock();
    wake_up_.take(monotonic_now() + pause);
  }
}

void scanner::read_frames(probe& watched, std::uint64_t now) {
  const std::uint64_t least_age = std::max(clock_.ticks_in(least_age_of_open_call), periods_in_a_gap * period_);
  for (const open_frame& frame : watched.frames.read(now, least_age, clock_.ticks_in(longest_silence_on_open_call)))
    tell_({.kind = trace::event_kind::open_call,
           .detail = static_cast<std::uint8_t>(frame.generation & made_by_worker),
           .site = dictionary::of_process().call_site({&frame.function, 1}),
           .thread = frame.thread,
           .object = frame.generation});
}

void scanner::wait_for_next_tick() {
  const std::uint64_t due = last_tick_ + period_;
  if (pace_.spins) {
    while (clock_.before() < due) cpu_relax();
    return;
  }
  attend_long_turns(due);
  if (const std::uint64_t left = clock_.nanoseconds_between(clock_.before(), due);
      left > 0 && !is_stopping_.load(relaxed))
    wake_up_.take(monotonic_now() + static_cast<std::int64_t>(left));
}

// A switch has no fence between naming its thread and reading the flag. So this looks once more, after a time in which
// any store has landed.
void scanner::lie_dormant() {
  is_watching_.store(false, relaxed);
  signals_.is_dormant.store(true, seq_cst);
  if (!wake_up_.take(monotonic_now() + millisecond)) {
    std::unique_lock lock{mutex_};
    const bool is_needed = tick(clock_.after() & ~made_by_worker);
    lock.unlock();
    if (!is_needed) wake_up_.take();
  }
  signals_.is_dormant.store(false, relaxed);

  const std::uint64_t now = clock_.after() & ~made_by_worker;
  tell_({.kind = trace::event_kind::scanner_gap, .detail = 1, .object = last_tick_});
  last_tick_ = last_activity_ = now;
}

}  // namespace ldb::detail
