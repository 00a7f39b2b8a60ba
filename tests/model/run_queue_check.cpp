// An owner and its thieves, on rings of two or four slots.
#include <array>

#include "sched/run_queue.hpp"
#include "tests/model/checks.hpp"
#include "tests/model/threads.hpp"

namespace ldb::model {
namespace {

using namespace detail;

// Whoever queues it writes to it, and so does whoever takes it. Only the queue orders the two.
struct job : thread_record {
  int times_queued = 0;
  int times_taken = 0;
};

void offer(run_queue& queue, job& queued) noexcept {
  ++queued.times_queued;
  expect(queue.push(queued), "there is room");
}

void offer_next(run_queue& queue, job& queued) noexcept {
  ++queued.times_queued;
  if (!queue.push_next(queued)) expect(queue.push(queued), "there is room");
}

job* note_taken(thread_record* thread) noexcept {
  auto* const taken = static_cast<job*>(thread);
  if (taken != nullptr) expect(++taken->times_taken == taken->times_queued, "no thread is taken twice");
  return taken;
}

job* note_stolen(thread_record* thread) noexcept {
  job* const stolen = note_taken(thread);
  expect(stolen == nullptr || !stolen->pinned, "no pinned thread is stolen");
  return stolen;
}

// They go to the thief's own queue, if it has one.
std::size_t steal_two(run_queue& victim, run_queue* own = nullptr) noexcept {
  std::array<thread_record*, 2> room{};
  const std::size_t count = victim.steal(room);
  for (thread_record* const thread : std::span{room}.first(count))
    if (job* const stolen = note_stolen(thread); own != nullptr) offer(*own, *stolen);
  return count;
}

// Once no thief is at work.
void take_the_rest(run_queue& queue) noexcept {
  const std::uint32_t backlog = queue.backlog();
  std::uint32_t stealable = 0;
  for (const job* left = note_taken(queue.pop_next()); left != nullptr || (left = note_taken(queue.pop())) != nullptr;
       left = nullptr)
    stealable += left->pinned ? 0 : 1;
  expect(stealable == backlog, "the backlog is exact when nothing is changing");
  expect(!queue.has_threads(), "the queue ends empty");
}

void expect_none_lost(std::span<const job> jobs) noexcept {
  for (const job& each : jobs) expect(each.times_taken == each.times_queued, "no thread is lost");
}

// The thief may come to a slot by indices from before the ring wrapped around.
void pop_against_steal() {
  run_queue queue{2};
  std::array<job, 3> jobs;
  offer(queue, jobs[0]);
  {
    const plain_thread thief{[&] { sometimes(steal_two(queue) == 2, "does the thief get two"); }};
    offer(queue, jobs[1]);
    note_taken(queue.pop());
    offer(queue, jobs[2]);
  }
  take_the_rest(queue);
  expect_none_lost(jobs);
}

// The same thread comes back to the slot, so that a thief's comparison cannot tell the second time from the first.
void next_slot_against_steal() {
  run_queue queue{2};
  std::array<job, 1> jobs;
  {
    const plain_thread thief{[&] { sometimes(note_stolen(queue.steal_next()) != nullptr, "does the thief win"); }};
    offer_next(queue, jobs[0]);
    if (job* const taken = note_taken(queue.pop_next())) offer_next(queue, *taken);
  }
  take_the_rest(queue);
  expect_none_lost(jobs);
}

void join_against_steal() {
  run_queue queue{4};
  std::array<job, 3> jobs;
  jobs[0].pinned = true;
  for (job& each : jobs) offer(queue, each);
  {
    const plain_thread thief{[&] { steal_two(queue); }};
    const bool has_child = queue.take(jobs[1]);
    if (has_child) note_taken(&jobs[1]);
    sometimes(has_child, "does the joiner win");
    sometimes(!has_child, "does the thief win");
    expect(queue.take(jobs[0]), "a pinned thread is still there");
    note_taken(jobs.data());
  }
  take_the_rest(queue);
  expect_none_lost(jobs);
}

void growth_against_steal() {
  run_queue queue{2};
  std::array<job, 3> jobs;
  offer(queue, jobs[0]);
  {
    const plain_thread thief{[&] { steal_two(queue); }};
    offer(queue, jobs[1]);
    offer(queue, jobs[2]);
  }
  take_the_rest(queue);
  expect_none_lost(jobs);
}

// The ring is full but for two holes in the middle, so the last push moves a thread.
void closing_holes_against_steal() {
  run_queue queue{4};
  std::array<job, 5> jobs;
  jobs[0].pinned = true;
  for (job& each : std::span{jobs}.first(3)) offer(queue, each);
  {
    const plain_thread thief{[&] { steal_two(queue); }};
    offer(queue, jobs[3]);
    for (job& child : std::span{jobs}.subspan(1, 2))
      if (queue.take(child)) note_taken(&child);
    offer(queue, jobs[4]);
    sometimes(queue.length() == 3, "are the holes closed");
  }
  take_the_rest(queue);
  expect_none_lost(jobs);
}

// The next three are not about safety, for a thief may always come back with nothing. But if it did so for no reason, a
// thread would wait behind a stuck worker. They ask for the length only to learn which tail the thief has seen.

void thief_finds_what_was_pushed() {
  run_queue queue{2};
  job pushed;
  const plain_thread thief{[&] {
    if (queue.backlog() == 1 && queue.length() == 1) expect(steal_two(queue) == 1, "a thief finds what the tail shows");
  }};
  offer(queue, pushed);
}

void thief_finds_what_was_moved() {
  run_queue queue{4};
  std::array<job, 5> jobs;
  jobs[0].pinned = jobs[4].pinned = true;
  for (job& each : std::span{jobs}.first(4)) offer(queue, each);
  expect(queue.take(jobs[1]) && queue.take(jobs[2]), "the owner makes two holes");
  const plain_thread thief{[&] {
    if (queue.length() == 2) expect(steal_two(queue) == 1, "a thief finds what the tail shows");
  }};
  offer(queue, jobs[4]);
}

void backlog_counts_a_theft_after_its_push() {
  run_queue queue{2};
  std::array<job, 2> jobs;
  offer(queue, jobs[0]);
  const plain_thread watcher{[&] { expect(queue.backlog() > 0, "a queue that is never empty never seems so"); }};
  offer(queue, jobs[1]);
  const plain_thread thief{[&] {
    std::array<thread_record*, 1> room{};
    expect(queue.steal(room) == 1, "the thief gets one");
  }};
}

// Each worker does what it likes with its own jobs and queue, and steals from the others.
void act_at_random(run_queue& own, run_queue& victim, std::span<job> jobs) noexcept {
  constexpr int actions = 10;
  std::size_t begun = 0;
  for (int action = 0; action < actions; ++action) {
    const unsigned choice = choose(8);
    if (choice < 3 && begun < jobs.size()) {
      job& fresh = jobs[begun++];
      fresh.pinned = choose(4) == 0;
      offer(own, fresh);
    } else if (choice == 3 && begun > 0) {
      if (job& child = jobs[choose(begun)]; own.take(child)) note_taken(&child);
    } else if (choice == 4) {
      if (job* const woken = note_taken(own.pop())) offer_next(own, *woken);
    } else if (choice == 5) {
      if (job* const yielded = note_taken(own.pop_next())) offer(own, *yielded);
    } else if (choice == 6) {
      note_stolen(victim.steal_next());
    } else {
      steal_two(victim, &own);
    }
  }
}

void two_owners_and_a_thief() {
  std::array<run_queue, 2> queues{run_queue{2}, run_queue{4}};
  std::array<job, 10> jobs;
  {
    const plain_thread thief{[&] {
      for (int round = 0; round < 4; ++round) steal_two(queues[round % 2]);
    }};
    const plain_thread peer{[&] { act_at_random(queues[1], queues[0], std::span{jobs}.last(5)); }};
    act_at_random(queues[0], queues[1], std::span{jobs}.first(5));
  }
  for (run_queue& each : queues) take_the_rest(each);
  expect_none_lost(jobs);
}

}  // namespace

check run_queue_check() {
  return {
      .name = "run_queue",
      .subjects = {"sched/run_queue.hpp", "sched/run_queue.cpp"},
      .scenarios = {{"thief_finds_what_was_pushed", thief_finds_what_was_pushed, every_schedule(2)},
                    {"thief_finds_what_was_moved", thief_finds_what_was_moved, every_schedule(2)},
                    {"backlog_counts_a_theft_after_its_push", backlog_counts_a_theft_after_its_push, every_schedule(2)},
                    {"pop_against_steal", pop_against_steal, every_schedule(2)},
                    {"next_slot_against_steal", next_slot_against_steal, every_schedule(3)},
                    {"join_against_steal", join_against_steal, every_schedule(2)},
                    {"growth_against_steal", growth_against_steal, every_schedule(2)},
                    {"closing_holes_against_steal", closing_holes_against_steal, every_schedule(2)},
                    {"two_owners_and_a_thief", two_owners_and_a_thief, random_schedules(5'000)}},
      .excuses = {{"place.compare_exchange_strong(expected", "acquire",
                   "Stronger than needed: the owner takes what it stored itself."},
                  {"place.exchange(0", "acquire", "Stronger than needed: the owner takes what it stored itself."}}};
}

}  // namespace ldb::model
