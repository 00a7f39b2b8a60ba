#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

// Declaring a destructor leaves it without a move constructor, so each move is a copy.
struct locks_when_destroyed {
  mutex* guard;
  ~locks_when_destroyed() { const std::lock_guard lock{*guard}; }
};

THREAD_TEST_ON(in_order, channel, stays_usable_while_an_elements_destructor_waits) {
  mutex guard;
  channel<locks_when_destroyed> items{2};
  EXPECT_OK(items.send({&guard}));
  std::unique_lock held{guard};
  thread<> receiver = start([&] { EXPECT_OK(items.receive()); });
  yield();
  EXPECT_EQ(items.size(), 0U);
  held.unlock();
  receiver.join();
}

THREAD_TEST(channel, buffers_up_to_its_capacity_in_order) {
  channel<std::string> texts{3, "texts"};
  EXPECT_EQ(texts.capacity(), 3U);
  int next = 0;
  for (int sent = 0; sent < 20; ++sent) {
    const std::string text = std::to_string(sent);
    ASSERT_OK(texts.send(text));
    if (texts.size() < 3) continue;
    EXPECT_FAILS(texts.try_send(text), errc::timed_out);
    for (int count = 0; count < 2; ++count) EXPECT_EQ(texts.receive().value(), std::to_string(next++));
  }
  EXPECT_EQ(texts.size(), 20U - next);
}

THREAD_TEST(channel, without_capacity_makes_a_send_wait_for_a_receiver) {
  channel<int> numbers;
  EXPECT_EQ(numbers.capacity(), 0U);
  EXPECT_FAILS(numbers.send(1, moment), errc::timed_out);
  EXPECT_FAILS(numbers.try_receive(), errc::timed_out) << "a failed send delivers nothing";

  thread<> sender = start([&] { EXPECT_OK(numbers.send(2)); });
  EXPECT_FAILS(sender.join(moment), errc::timed_out);
  EXPECT_EQ(numbers.size(), 0U);
  EXPECT_TRUE(eventually([&] { return numbers.try_receive() == 2; }));
  sender.join();

  thread<> receiver = start([&] { EXPECT_EQ(numbers.receive().value(), 3); });
  EXPECT_TRUE(eventually([&] { return numbers.try_send(3).has_value(); }));
  receiver.join();
}

THREAD_TEST_ON(in_order, channel, serves_waiting_senders_in_order) {
  channel<int> numbers{2};
  scope senders;
  for (int number = 0; number < 6; ++number) {
    senders.spawn([&, number] { EXPECT_OK(numbers.send(number)); });
    yield();
  }
  for (int number = 0; number < 6; ++number) EXPECT_EQ(numbers.receive().value(), number);
}

THREAD_TEST_ON(in_order, channel, tries_without_yielding) {
  channel<int> numbers{1};
  std::atomic<bool> other_ran = false;
  thread<> other = start([&] { other_ran = true; });
  for (int round = 0; round < 5'000; ++round) {
    ASSERT_TRUE(numbers.try_send(1) && !numbers.try_send(2));
    ASSERT_TRUE(numbers.try_receive() && !numbers.try_receive());
  }
  EXPECT_FALSE(other_ran);
  other.join();
}

THREAD_TEST(channel, once_closed_refuses_sends_and_gives_its_items_first) {
  channel<int> numbers{3};
  EXPECT_TRUE(numbers.send(1) && numbers.send(2));
  EXPECT_FALSE(numbers.closed());
  numbers.close();
  numbers.close();
  EXPECT_TRUE(numbers.closed());
  EXPECT_FAILS(numbers.send(3), errc::closed);
  EXPECT_FAILS(numbers.try_send(3), errc::closed);
  EXPECT_EQ(numbers.receive().value(), 1);
  EXPECT_EQ(numbers.try_receive().value(), 2);
  EXPECT_FAILS(numbers.receive(), errc::closed);
  EXPECT_FAILS(numbers.receive(0s), errc::closed);
  EXPECT_FAILS(numbers.try_receive(), errc::closed);
}

THREAD_TEST(channel, close_wakes_every_waiter) {
  channel<int> empty{1};
  channel<int> full{1};
  EXPECT_OK(full.send(1));
  thread<> waiters = start([&] {
    in_mixed_parallel(12, [&](int index) {
      EXPECT_EQ(index % 2 == 0 ? empty.receive().error() : full.send(2).error(), errc::closed);
    });
  });
  let_others_park();
  empty.close();
  full.close();
  waiters.join();
  EXPECT_EQ(full.receive().value(), 1);
  EXPECT_FAILS(full.receive(), errc::closed);
}

// Its move may throw, and does when the fuse has burnt down.
struct fragile {
  fragile(int number, int& moves_left) : value{std::make_unique<int>(number)}, fuse{&moves_left} {}
  fragile(fragile&& other) : fuse{other.fuse} {  // NOLINT(performance-noexcept-move-constructor)
    if ((*fuse)-- == 0) throw std::runtime_error{"broke"};
    value = std::move(other.value);
  }
  fragile& operator=(fragile&&) = default;

  std::unique_ptr<int> value;
  int* fuse;
};

// NOLINTBEGIN(bugprone-use-after-move): that the value survives is the point
template <typename Item>
void expect_failed_sends_to_keep(Item item, const std::function<bool(const Item&)>& is_intact) {
  channel<Item> items;
  EXPECT_FAILS(items.try_send(std::move(item)), errc::timed_out);
  EXPECT_FAILS(items.send(std::move(item), moment), errc::timed_out);
  EXPECT_FAILS(select(on_send(items, std::move(item)), moment), errc::timed_out);
  while_cancelled([&] { EXPECT_FAILS(items.send(std::move(item)), errc::cancelled); });
  thread<> closer = start([&] { let_others_park(), items.close(); });
  EXPECT_FAILS(items.send(std::move(item)), errc::closed);
  EXPECT_FAILS(items.send(std::move(item)), errc::closed);
  closer.join();
  EXPECT_TRUE(is_intact(item));
}
// NOLINTEND(bugprone-use-after-move)

THREAD_TEST(channel, a_failed_send_leaves_its_argument_unmoved) {
  expect_failed_sends_to_keep<std::unique_ptr<int>>(std::make_unique<int>(1), [](auto& it) { return it != nullptr; });
  int never = -1;
  expect_failed_sends_to_keep<fragile>({1, never}, [](auto& it) { return it.value != nullptr; });
}

THREAD_TEST(channel, survives_a_move_that_throws) {
  channel<fragile> items{2};
  int fuse = 0;
  EXPECT_EQ(thrown_by([&] { items.send({1, fuse}); }), "broke");
  EXPECT_EQ(items.size(), 0U);

  EXPECT_TRUE(items.send({2, fuse}) && items.send({3, fuse}));
  fuse = 0;
  EXPECT_EQ(thrown_by([&] { items.receive(); }), "broke");
  EXPECT_EQ(*items.receive()->value, 3);
}

THREAD_TEST(channel, destroys_each_item_once) {
  std::atomic<int> alive{0};
  {
    channel<counted> items{4};
    for (int round = 0; round < 7; ++round) EXPECT_TRUE(items.send(counted{alive}) && items.receive());
    EXPECT_EQ(alive, 0);
    for (int round = 0; round < 3; ++round) EXPECT_OK(items.send(counted{alive}));
    EXPECT_EQ(alive, 3);
  }
  EXPECT_EQ(alive, 0);
}

THREAD_TEST(channel, aligns_over_aligned_items) {
  struct alignas(256) aligned {
    aligned() = default;
    aligned(aligned&& other) noexcept : always{other.always && reinterpret_cast<std::uintptr_t>(this) % 256 == 0} {}
    bool always = true;
  };
  channel<aligned> items{3};
  for (int round = 0; round < 4; ++round) EXPECT_TRUE(items.send({}) && items.receive()->always);
}

TEST(channel, refuses_a_capacity_whose_size_overflows) {
  EXPECT_NE(thrown_by([] { channel<std::uint64_t>{SIZE_MAX / 8 + 2}.close(); }), "no exception");
}

THREAD_TEST(channel_stress, delivers_each_item_once_and_each_sender_in_order) {
  constexpr int senders = 3;
  const int items = scaled(400);
  for (const std::size_t capacity : {0, 1, 16}) {
    channel<int> numbers{capacity};
    std::vector<std::atomic<int>> deliveries(senders * items);
    std::atomic<int> sending{senders};
    in_mixed_parallel(2 * senders, [&](int index) {
      if (index < senders) {
        for (int item = 0; item < items; ++item) EXPECT_OK(numbers.send(index * items + item));
        if (--sending == 0) numbers.close();
        return;
      }
      int latest[senders] = {-1, -1, -1};
      while (const result<int> number = numbers.receive()) {
        EXPECT_LT(std::exchange(latest[*number / items], *number), *number);
        ++deliveries[*number];
      }
    });
    EXPECT_EQ(std::count(deliveries.begin(), deliveries.end(), 1), senders * items);
  }
}

THREAD_TEST(channel_stress, delivers_exactly_the_sends_that_beat_close) {
  for (int round = 0; round < scaled(150); ++round) {
    channel<int> numbers(round % 3);
    std::atomic<int> balance{0};
    in_parallel(5, [&](int index) {
      if (index == 4) {
        sleep_for(random_delay(100us));
        numbers.close();
      } else if (index % 2 == 0) {
        for (int item = 0; item < 50 && numbers.send(1); ++item) ++balance;
      } else {
        while (numbers.receive()) --balance;
      }
    });
    ASSERT_EQ(balance, 0);
  }
}

}  // namespace
}  // namespace ldb::test
