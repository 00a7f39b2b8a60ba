#include <atomic>
#include <deque>
#include <memory>
#include <numeric>
#include <shared_mutex>
#include <vector>

#include "tests/soak/soak.hpp"

namespace soak {
namespace {

constexpr int lock_rounds = 20;

template <typename Mutex>
bool lock_somehow(Mutex& guard, dice& luck) {
  if (luck.one_in(8)) return guard.try_lock();
  if (luck.one_in(8)) return guard.try_lock_for(luck.delay());
  if (luck.one_in(2)) return went_well(guard.lock(luck.deadline()).error());
  guard.lock();
  return true;
}

// Counts with a pause between the read and the write, so that two holders would lose a count.
void count_slowly(int& counter, dice& luck) {
  const int before = counter;
  luck.dawdle();
  counter = before + 1;
}

int sum_of(const std::vector<int>& counts) { return std::accumulate(counts.begin(), counts.end(), 0); }

std::vector<int> counts_for_crew(dice& luck) { return std::vector<int>(static_cast<std::size_t>(luck.between(2, 10))); }

int& own_of(std::vector<int>& counts, int index) { return counts[static_cast<std::size_t>(index)]; }

}  // namespace

void play_mutex(dice& luck) {
  ldb::mutex inner{"inner"};
  ldb::recursive_mutex outer{"outer"};
  int inner_count = 0;
  int outer_count = 0;
  std::vector<int> inner_counts = counts_for_crew(luck);
  std::vector<int> outer_counts = inner_counts;
  crew(luck, static_cast<int>(inner_counts.size()), trouble::cancellation, [&](int index, dice& own) {
    for (int round = 0; round < lock_rounds; ++round) {
      const bool has_outer = own.one_in(3) && lock_somehow(outer, own);
      if (has_outer) {
        const std::lock_guard again{outer};
        count_slowly(outer_count, own);
        ++own_of(outer_counts, index);
      }
      if (lock_somehow(inner, own)) {
        LDB_ZONE("held");
        count_slowly(inner_count, own);
        ++own_of(inner_counts, index);
        inner.unlock();
      }
      if (has_outer) outer.unlock();
    }
  });
  require(inner_count == sum_of(inner_counts) && outer_count == sum_of(outer_counts), "a lock has one holder");
  require(inner.try_lock(), "a lock ends up free");
  inner.unlock();
}

void play_shared_mutex(dice& luck) {
  ldb::shared_mutex guard{"table"};
  int writes = 0;
  std::vector<int> counts = counts_for_crew(luck);
  crew(luck, static_cast<int>(counts.size()), trouble::cancellation, [&](int index, dice& own) {
    for (int round = 0; round < lock_rounds; ++round) {
      if (own.one_in(3)) {
        if (!lock_somehow(guard, own)) continue;
        count_slowly(writes, own);
        ++own_of(counts, index);
        guard.unlock();
      } else if (own.one_in(8) ? guard.try_lock_shared() : went_well(guard.lock_shared(own.deadline()).error())) {
        const int before = writes;
        own.dawdle();
        require(writes == before, "no writer comes in beside a reader");
        guard.unlock_shared();
      }
    }
  });
  require(writes == sum_of(counts), "a writer is alone");
}

void play_semaphore(dice& luck) {
  const int permits = luck.between(1, 3);
  ldb::semaphore pool{permits, "pool"};
  std::atomic<int> inside{0};
  int alone = 0;
  crew(luck, luck.between(2, 10), trouble::cancellation, [&](int, dice& own) {
    for (int round = 0; round < lock_rounds; ++round) {
      if (!(own.one_in(8) ? pool.try_acquire() : went_well(pool.acquire(own.deadline()).error()))) continue;
      require(inside.fetch_add(1, std::memory_order_relaxed) < permits, "no permit is doubled");
      permits == 1 ? count_slowly(alone, own) : own.dawdle();
      inside.fetch_sub(1, std::memory_order_relaxed);
      pool.release();
    }
  });
  int left = 0;
  while (pool.try_acquire()) ++left;
  require(left == permits, "no permit is lost");
}

// Each item gets one notification. If a wait that failed had swallowed it, the producer would wait for room for good.
void play_condition_variable(dice& luck) {
  ldb::mutex guard{"queue"};
  ldb::condition_variable has_item{"item"};
  ldb::condition_variable has_room{"room"};
  std::deque<int> queue;
  bool is_over = false;
  int taken = 0;
  const int items = luck.between(1, 60);

  const auto consume = [&](dice& own, bool is_steady) {
    std::unique_lock lock{guard};
    while (!is_over) {
      if (!queue.empty()) {
        require(queue.front() == taken++, "items come once, in order");
        queue.pop_front();
        has_room.notify_one();
      } else if (is_steady) {
        has_item.wait(lock);
      } else if (has_item.wait(lock, own.deadline()).error() == ldb::errc::cancelled) {
        return;
      }
    }
  };
  crew(luck, luck.between(2, 8), trouble::cancellation, [&](int index, dice& own) {
    if (index != 0) return consume(own, index == 1);
    for (int item = 0; item < items; ++item) {
      own.dawdle();
      std::unique_lock lock{guard};
      queue.push_back(item);
      has_item.notify_one();
      has_room.wait(lock, [&] { return queue.empty(); });
    }
    const std::lock_guard lock{guard};
    is_over = true;
    has_item.notify_all();
  });
  require(taken == items, "every item is taken");
}

void play_phases(dice& luck) {
  std::vector<int> arrivals = counts_for_crew(luck);
  const auto count = static_cast<int>(arrivals.size());
  const int phases = luck.between(1, 8);
  int completed = 0;
  const auto complete = [&]() noexcept { require(sum_of(arrivals) == ++completed * count, "all have arrived"); };
  ldb::barrier gate{count, complete, "gate"};
  ldb::latch ready{count, "ready"};
  ldb::once_flag once{"once"};
  int calls = 0;
  bool was_called = false;

  crew(luck, count, trouble::cancellation, [&](int index, dice& own) {
    const auto initialise = [&] {
      count_slowly(calls, own);
      if (calls < count && own.one_in(2)) throw std::runtime_error{"not yet"};
      require(!std::exchange(was_called, true), "a function that returned is not called again");
    };
    try {
      if (went_well(ldb::call_once(once, initialise, own.deadline()).error())) require(was_called, "it has run");
    } catch (const std::runtime_error&) {
      own.dawdle();
    }
    if (!went_well(ready.arrive_and_wait(own.deadline()).error())) ready.wait();
    require(calls > 0 || !was_called, "a latch orders what came before it");
    for (int phase = 1; phase <= phases; ++phase) {
      ++own_of(arrivals, index);
      const auto token = gate.arrive();
      if (!went_well(gate.wait(token, own.deadline()).error())) gate.wait(token);
      require(completed == phase, "nobody passes a barrier early");
    }
  });
}

}  // namespace soak
