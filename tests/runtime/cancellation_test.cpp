#include <mutex>
#include <vector>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

struct named_wait {
  const char* name;
  std::function<std::error_code()> call;
};

// One of everything that can be waited for, none of it ready.
class obstacles {
 public:
  obstacles() {
    latch holding{1};
    holder_.spawn([&] {
      const std::scoped_lock all{lock_, recursive_, shared_};
      call_once(flag_, [&] { holding.count_down(), over_.wait(); });
    });
    holding.wait();
    fill(clogged_.near);
  }

  ~obstacles() {
    over_.count_down();
    unfinished_.join();
  }

  std::vector<named_wait> waits() {
    return {
        {"sleep_for", [] { return sleep_for(1h).error(); }},
        {"sleep_until", [] { return sleep_until(forever).error(); }},
        {"mutex", [this] { return lock_.lock(forever).error(); }},
        {"recursive_mutex", [this] { return recursive_.lock(1h).error(); }},
        {"shared_mutex", [this] { return shared_.lock(forever).error(); }},
        {"lock_shared", [this] { return shared_.lock_shared(forever).error(); }},
        {"condition_variable", [this] { return wait_for_change(); }},
        {"semaphore", [this] { return permits_.acquire(forever).error(); }},
        {"latch", [this] { return over_.wait(forever).error(); }},
        {"barrier", [] { return barrier{2}.arrive_and_wait(forever).error(); }},
        {"call_once", [this] { return call_once(flag_, [] {}, forever).error(); }},
        {"send", [this] { return unheard_.send(1).error(); }},
        {"receive", [this] { return silent_.receive().error(); }},
        {"select", [this] { return select(on_send(unheard_, 1), on_receive(silent_, [](result<int>) {})).error(); }},
        {"thread::join", [this] { return unfinished_.join(forever).error(); }},
        {"scope::join", [this] { return holder_.join(forever).error(); }},
        {"accept", [this] { return server_.accept().error(); }},
        {"read", [this] { return quiet_.near.read(bytes_).error(); }},
        {"stream::receive", [this] { return quiet_.far.receive().error(); }},
        {"write_all", [this] { return clogged_.near.write_all("x").error(); }},
        {"receive_from", [this] { return datagrams_.receive_from(bytes_).error(); }},
        {"io::wait", [this] { return io::wait(pipe_.reader.get(), io::readable).error(); }},
        {"wait_signal", [] { return wait_signal({SIGUSR2}).error(); }},
    };
  }

 private:
  std::error_code wait_for_change() {
    mutex guard;
    std::unique_lock lock{guard};
    const std::error_code error = changed_.wait(lock, forever).error();
    EXPECT_FALSE(guard.try_lock()) << "the wait returned without the lock";
    return error;
  }

  mutex lock_;
  recursive_mutex recursive_;
  shared_mutex shared_;
  condition_variable changed_;
  semaphore permits_{0};
  latch over_{1};
  once_flag flag_;
  channel<int> unheard_;
  channel<int> silent_;
  net::listener server_ = net::listener::bind(any_loopback_port).value();
  net::udp_socket datagrams_ = net::udp_socket::bind(any_loopback_port).value();
  connection quiet_ = connected_pair();
  connection clogged_ = connected_pair(abstract_address());
  pipe_ends pipe_ = make_pipe();
  char bytes_[8] = {};
  thread<> unfinished_ = start([this] { over_.wait(); });
  scope holder_;
};

THREAD_TEST(cancellation, ends_every_present_wait_that_returns_a_result) {
  obstacles blocked;
  for (const named_wait& wait : blocked.waits()) {
    thread<> waiter = start([&] {
      EXPECT_EQ(wait.call(), errc::cancelled) << wait.name;
      EXPECT_TRUE(this_thread::cancelled());
    });
    EXPECT_FAILS(waiter.join(1ms), errc::timed_out) << wait.name;
    waiter.cancel();
    waiter.cancel();
    waiter.join();
  }
  EXPECT_FALSE(this_thread::cancelled());
}

THREAD_TEST_ON(one_worker, cancellation, fails_every_later_wait_at_once_but_still_yields) {
  obstacles blocked;
  for (const named_wait& wait : blocked.waits()) {
    while_cancelled([&] {
      std::atomic<bool> other_ran = false;
      thread<> other = start([&] { other_ran = true; });
      for (int round = 0; round < 1000 && !other_ran; ++round) EXPECT_EQ(wait.call(), errc::cancelled) << wait.name;
      EXPECT_TRUE(other_ran) << wait.name << " never yielded";
      other.join();
    });
  }
}

// Otherwise a thread that serves a busy channel or socket could never be stopped.
THREAD_TEST(cancellation, fails_a_wait_that_could_go_ahead_and_takes_nothing) {
  mutex lock;
  shared_mutex shared;
  semaphore permit{1};
  channel<int> numbers{2};
  net::listener server = net::listener::bind(any_loopback_port).value();
  connection link = connect_through(server);
  const net::stream queued = net::stream::connect(address_of(server)).value();
  EXPECT_TRUE(numbers.send(1) && link.near.write_all("x"));
  while_cancelled([&] {
    EXPECT_FAILS(sleep_for(0s), errc::cancelled);
    EXPECT_FAILS(lock.lock(forever), errc::cancelled);
    EXPECT_FAILS(shared.lock_shared(forever), errc::cancelled);
    EXPECT_FAILS(permit.acquire(0s), errc::cancelled);
    EXPECT_FAILS(numbers.send(2), errc::cancelled);
    EXPECT_FAILS(numbers.receive(), errc::cancelled);
    EXPECT_FAILS(select(on_send(numbers, 2)), errc::cancelled);
    EXPECT_FAILS(link.far.receive(), errc::cancelled);
    EXPECT_FAILS(link.far.write_all("y"), errc::cancelled);
    EXPECT_FAILS(server.accept(), errc::cancelled);
    EXPECT_FAILS(net::stream::connect(address_of(server)), errc::cancelled);
  });
  EXPECT_TRUE((std::unique_lock{lock, std::try_to_lock}.owns_lock()));
  EXPECT_TRUE((std::unique_lock{shared, std::try_to_lock}.owns_lock()));
  EXPECT_TRUE(permit.try_acquire());
  EXPECT_EQ(numbers.size(), 1U);
  EXPECT_EQ(read_exactly(link.far, 1), "x");
  EXPECT_FAILS(link.near.receive(0s), errc::timed_out);
  EXPECT_OK(server.accept());
}

// Cancels a thread before and during `wait`, which must go on until `release`.
void expect_to_ignore(const char* name, const std::function<void()>& wait, const std::function<void()>& release) {
  thread<> waiter = start(wait);
  if (random_below(2) == 0) sleep_for(500us);
  waiter.cancel();
  EXPECT_FAILS(waiter.join(1ms), errc::timed_out) << name;
  release();
  if (waiter.joinable()) waiter.join();
}

THREAD_TEST(cancellation, is_ignored_by_waits_with_standard_signatures) {
  for (int round = 0; round < 3; ++round) {
    mutex lock;
    const auto unlock = [&] { lock.unlock(); };
    lock.lock();
    expect_to_ignore("lock", [&] { const std::lock_guard held{lock}; }, unlock);
    lock.lock();
    expect_to_ignore("try_lock_for", [&] { EXPECT_TRUE((std::unique_lock{lock, patience}.owns_lock())); }, unlock);

    shared_mutex shared;
    shared.lock();
    expect_to_ignore("lock_shared", [&] { const std::shared_lock held{shared}; }, [&] { shared.unlock(); });

    semaphore permit{0};
    const auto acquire = [&] { permit.acquire(); };
    const auto release = [&] { permit.release(); };
    expect_to_ignore("acquire", acquire, release);
    expect_to_ignore("try_acquire_for", [&] { EXPECT_TRUE(permit.try_acquire_for(patience)); }, release);
    expect_to_ignore("join", [&] { start(acquire).join(); }, release);
    expect_to_ignore("scope", [&] { scope{}.spawn(acquire); }, release);
    expect_to_ignore("blocking", [&] { blocking(acquire); }, release);

    latch gate{1};
    expect_to_ignore("latch", [&] { gate.wait(); }, [&] { gate.count_down(); });
    barrier meeting{2};
    expect_to_ignore("barrier", [&] { meeting.arrive_and_wait(); }, [&] { meeting.arrive_and_drop(); });

    condition_variable changed;
    bool ready = false;
    const auto wait_for_change = [&] {
      std::unique_lock held{lock};
      EXPECT_TRUE(changed.wait_for(held, patience, [&] { return ready; }));
    };
    expect_to_ignore("wait_for", wait_for_change,
                     [&] { with_lock(lock, [&] { ready = true; }), changed.notify_one(); });
  }
}

THREAD_TEST(cancellation, is_ignored_by_a_try_and_does_not_shorten_a_standard_time_out) {
  while_cancelled([] {
    channel<int> numbers{1};
    EXPECT_OK(numbers.try_send(1));
    EXPECT_OK(numbers.try_receive());
    const deadline until{moment};
    EXPECT_FALSE(semaphore{0}.try_acquire_until(until));
    EXPECT_TRUE(until.expired());
  });
}

THREAD_TEST(cancellation, still_counts_an_arrival) {
  latch gate{2};
  barrier meeting{2};
  while_cancelled([&] {
    EXPECT_FAILS(gate.arrive_and_wait(forever), errc::cancelled);
    EXPECT_FAILS(meeting.arrive_and_wait(forever), errc::cancelled);
  });
  EXPECT_OK(gate.arrive_and_wait(0s));
  EXPECT_OK(meeting.arrive_and_wait(0s));
}

THREAD_TEST(cancellation, reaches_neither_children_nor_successors) {
  const auto expect_untouched = [] { EXPECT_OK(sleep_for(10us)); };
  while_cancelled([&] { start(expect_untouched).join(); });
  start(expect_untouched).join();
}

THREAD_TEST(cancellation_stress, is_not_lost_between_two_waits) {
  in_mixed_parallel(3, [](int) {
    for (int round = 0; round < scaled(300); ++round) {
      thread<> victim = start({.worker = round}, [] {
        for (int turn = random_below(8); turn > 0; --turn) sleep_for(random_delay(5us));
        EXPECT_FAILS(channel<int>{}.receive(), errc::cancelled);
      });
      spin_for(random_delay(50us));
      victim.cancel();
      victim.join();
    }
  });
}

}  // namespace
}  // namespace ldb::test
