#include <memory>
#include <stdexcept>
#include <string>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

void unexpected(const result<int>&) { ADD_FAILURE() << "the wrong case was chosen"; }
void ignore(const result<int>&) {}

THREAD_TEST(select, performs_the_case_that_is_ready) {
  channel<int> numbers{1};
  channel<std::string> texts{1};
  std::string seen;
  EXPECT_OK(texts.send("ready"));
  const result<std::size_t> chosen = select(on_receive(numbers, unexpected),
                                            on_receive(texts, [&](result<std::string> text) { seen = text.value(); }));
  EXPECT_EQ(chosen.value(), 1U);
  EXPECT_EQ(seen, "ready");
}

THREAD_TEST(select, waits_for_a_case_and_then_leaves_the_other_channels) {
  in_mixed_parallel(3, [](int) {
    channel<int> silent;
    channel<int> wanted;
    thread<> receiver = start([&] {
      let_others_park();
      EXPECT_EQ(wanted.receive().value(), 7);
    });
    const int seven = 7;
    bool sent = false;
    const auto note = [&](result<void> outcome) { sent = outcome.has_value(); };
    EXPECT_EQ(select(on_receive(silent, unexpected), on_send(wanted, seven, note)).value(), 1U);
    EXPECT_TRUE(sent);
    EXPECT_FAILS(silent.try_send(1), errc::timed_out);
    receiver.join();
  });
}

THREAD_TEST(select, times_out_and_calls_no_handler) {
  channel<int> silent;
  const deadline until{moment};
  EXPECT_FAILS(select(on_receive(silent, unexpected), until), errc::timed_out);
  EXPECT_TRUE(until.expired());
  EXPECT_FAILS(select(on_receive(silent, unexpected), steady::now()), errc::timed_out);
  EXPECT_FAILS(silent.try_send(1), errc::timed_out);
}

THREAD_TEST(select, performs_only_one_of_the_ready_cases_and_picks_at_random) {
  constexpr int rounds = 900;
  channel<int> first{rounds};
  channel<int> second{rounds};
  channel<int> third{rounds};
  channel<int> silent;
  for (int round = 0; round < rounds; ++round)
    ASSERT_OK(select(on_send(silent, 0), on_send(silent, 0), on_send(silent, 0), on_send(silent, 0), on_send(first, 0),
                     on_send(second, 0), on_send(third, 0)));
  EXPECT_EQ(first.size() + second.size() + third.size(), std::size_t{rounds});
  // Seven standard deviations. Starting at a random case and going round would favour the one after the silent ones.
  for (const channel<int>* each : {&first, &second, &third}) EXPECT_GT(each->size(), 200U);
}

THREAD_TEST(select, moves_only_from_the_value_that_it_sends) {
  channel<std::unique_ptr<int>> blocked;
  channel<std::unique_ptr<int>> open{1};
  auto kept = std::make_unique<int>(1);
  auto sent = std::make_unique<int>(2);
  EXPECT_EQ(select(on_send(blocked, std::move(kept)), on_send(open, std::move(sent))).value(), 1U);
  EXPECT_TRUE(kept != nullptr && sent == nullptr);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(*open.receive().value(), 2);
}

THREAD_TEST(select, takes_a_closed_channel_as_ready) {
  channel<int> silent;
  channel<int> closing;
  std::error_code received;
  std::error_code sent;
  thread<> closer = start([&] { let_others_park(), closing.close(); });
  const auto note_receive = [&](result<int> number) { received = number.error(); };
  const auto note_send = [&](result<void> outcome) { sent = outcome.error(); };
  EXPECT_EQ(select(on_receive(silent, unexpected), on_receive(closing, note_receive)).value(), 1U);
  EXPECT_EQ(select(on_send(closing, 1, note_send), on_receive(silent, unexpected)).value(), 0U);
  EXPECT_EQ(received, errc::closed);
  EXPECT_EQ(sent, errc::closed);
  closer.join();
}

THREAD_TEST(select, does_not_pair_with_itself_on_one_channel) {
  channel<int> numbers;
  EXPECT_FAILS(select(on_send(numbers, 1), on_receive(numbers, unexpected), moment), errc::timed_out);

  int handled = 0;
  const auto count = [&](result<int>) { ++handled; };
  thread<> closer = start([&] { let_others_park(), numbers.close(); });
  EXPECT_OK(select(on_receive(numbers, count), on_receive(numbers, count)));
  EXPECT_EQ(handled, 1);
  closer.join();
}

THREAD_TEST(select, lets_a_handler_wait_use_the_channel_and_throw) {
  channel<int> numbers{1};
  EXPECT_OK(numbers.send(1));
  const auto handler = [&](result<int> number) {
    sleep_for(100us);
    EXPECT_OK(numbers.send(*number + 1));
    throw std::runtime_error{"from the handler"};
  };
  EXPECT_EQ(thrown_by([&] { select(on_receive(numbers, handler)); }), "from the handler");
  EXPECT_EQ(numbers.try_receive().value(), 2);
}

THREAD_TEST(select_stress, pairs_two_selects_that_name_the_channels_in_opposite_order) {
  for (const int partner : {1, 2}) {
    channel<int> channels[2];
    std::size_t sends[3] = {};
    const int rounds = scaled(500);
    in_mixed_parallel(3, [&](int index) {
      if (index != 0 && index != partner) return;
      const int mine = index == 0 ? 0 : 1;
      for (int round = 0; round < rounds; ++round)
        sends[index] += select(on_receive(channels[mine], ignore), on_send(channels[1 - mine], round)).value();
    });
    EXPECT_EQ(sends[0] + sends[partner], static_cast<std::size_t>(rounds));
  }
}

THREAD_TEST(select_stress, loses_and_doubles_nothing_among_many_with_deadlines) {
  channel<int> channels[3] = {channel<int>{0}, channel<int>{0}, channel<int>{2}};
  std::atomic<long> balance{0};
  std::atomic<int> transfers{0};
  in_mixed_parallel(9, [&](int) {
    for (int round = 0; round < scaled(300); ++round) {
      const int amount = 1 + random_below(1'000'000);
      const auto credit = [&](result<void>) { balance += amount; };
      const auto debit = [&](result<int> number) { balance -= number.value(), ++transfers; };
      select(on_send(channels[random_below(3)], amount, credit), on_receive(channels[random_below(3)], debit),
             on_receive(channels[random_below(3)], debit), random_delay(300us));
    }
  });
  while (const result<int> left = channels[2].try_receive()) balance -= *left;
  EXPECT_EQ(balance, 0);
  EXPECT_GT(transfers, 0);
}

}  // namespace
}  // namespace ldb::test
