#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/soak/soak.hpp"

namespace soak {
namespace {

using parcel = std::unique_ptr<long>;

constexpr int channel_rounds = 30;

// Gives what it sent, less what it received.
long trade(ldb::channel<parcel>& first, ldb::channel<parcel>& second, bool sends, dice& luck) {
  const long value = luck.between(1, 1 << 20);
  parcel offer = std::make_unique<long>(value);
  long balance = 0;
  const auto sent = [&](const ldb::result<void>& outcome) {
    require(went_well(outcome.error()) == (offer == nullptr), "only a send that succeeds takes its item");
    if (outcome) balance += value;
  };
  const auto received = [&](const ldb::result<parcel>& item) {
    if (went_well(item.error())) balance -= **item;
  };
  ldb::channel<parcel>& one = luck.one_in(2) ? first : second;
  if (luck.one_in(3)) {
    went_well(ldb::select(ldb::on_receive(first, received), ldb::on_receive(second, received),
                          ldb::on_send(one, std::move(offer), sent), luck.deadline())
                  .error());
  } else if (sends) {
    // NOLINTNEXTLINE(bugprone-use-after-move): `sent` checks whether it was
    sent(luck.one_in(4) ? one.try_send(std::move(offer)) : one.send(std::move(offer), luck.deadline()));
  } else {
    received(luck.one_in(4) ? one.try_receive() : one.receive(luck.deadline()));
  }
  return balance;
}

// Parks at the bottom of frames that span several chunks of a linked stack.
[[gnu::noinline]] long descend(int depth, dice& luck) {
  std::array<volatile char, 600> frame;
  for (volatile char& each : frame) each = static_cast<char>(depth);
  if (depth == 0) luck.dawdle();
  if (depth == 0 && luck.one_in(4)) throw std::out_of_range{"the bottom"};
  const long below = depth > 0 ? descend(depth - 1, luck) : 0;
  for (const volatile char& each : frame) require(each == static_cast<char>(depth), "a frame stays as it was");
  return below + depth;
}

void act_alone(dice& luck) {
  const int depth = luck.below(60);
  try {
    require(descend(depth, luck) == depth * (depth + 1) / 2, "a deep call gives its result");
  } catch (const std::out_of_range&) {
    luck.dawdle();
    require(std::current_exception() != nullptr && std::uncaught_exceptions() == 0, "it keeps its own exception");
  }
  if (!luck.one_in(4)) return;
  const std::string asked(static_cast<std::size_t>(depth), 'x');
  require(ldb::blocking([&] { return errno = depth, asked + "y"; }).size() == asked.size() + 1 && errno == depth,
          "a blocking call brings its result and its errno back");
}

struct family {
  ldb::local<ldb::thread_id> own_id;
  std::atomic<int> begun{0};
  std::atomic<int> ended{0};
};

void raise_children(family& all, int generations, dice luck) {
  all.begun.fetch_add(1, std::memory_order_relaxed);
  const ldb::request tagged{"child", ldb::starts_now};
  *all.own_id = ldb::this_thread::id();
  act_alone(luck);

  std::vector<int> marks(static_cast<std::size_t>(generations > 0 ? luck.below(4) : 0));
  const bool throws = !marks.empty() && luck.one_in(4);
  bool has_caught = false;
  try {
    ldb::scope children;
    for (int& mark : marks)
      children.spawn([&, own = luck.fork()] {
        raise_children(all, generations - 1, own);
        mark = 1;
        if (throws) throw std::domain_error{"a child"};
      });
    luck.dawdle();
    if (luck.one_in(4)) children.cancel();
    if (!went_well(children.join(luck.deadline()).error())) children.join();
  } catch (const std::domain_error&) {
    has_caught = true;
  }
  require(has_caught == throws, "a scope passes its threads' exception on");
  require(std::ranges::count(marks, 0) == 0, "a scope outlasts its threads");
  require(*all.own_id == ldb::this_thread::id(), "a local follows its thread");
  all.ended.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

// Traders may all wait for each other, so the first member ends the scene by closing.
void play_channels(dice& luck) {
  ldb::channel<parcel> first{static_cast<std::size_t>(luck.below(3)), "first"};
  ldb::channel<parcel> second{static_cast<std::size_t>(luck.below(8)), "second"};
  std::vector<long> balances(static_cast<std::size_t>(luck.between(3, 10)));
  crew(luck, static_cast<int>(balances.size()), trouble::cancellation, [&](int index, dice& own) {
    for (int round = 0; round < channel_rounds; ++round)
      index == 0 ? own.dawdle()
                 : void(balances[static_cast<std::size_t>(index)] += trade(first, second, index % 2 == 0, own));
    if (index != 0) return;
    first.close();
    own.dawdle();
    second.close();
  });
  long in_flight = 0;
  for (const long each : balances) in_flight += each;
  for (ldb::channel<parcel>* each : {&first, &second})
    while (const ldb::result<parcel> item = each->receive()) in_flight -= **item;
  require(in_flight == 0, "no item is lost or doubled");

  // And a relay in which nothing but the partner ends a wait. The request travels with the item.
  ldb::channel<ldb::request> relay{static_cast<std::size_t>(luck.below(2)), "relay"};
  crew(luck, 2, trouble::none, [&](int index, dice& own) {
    for (int round = 0; round < channel_rounds; ++round) {
      if (index == 0) {
        ldb::request handed{"relayed", ldb::starts_now};
        handed.suspend();
        require(relay.send(std::move(handed)).has_value(), "an open channel takes an item");
      } else {
        relay.receive()->resume();
      }
      own.dawdle();
    }
  });
}

void play_family(dice& luck) {
  family all;
  crew(luck, luck.between(1, 3), trouble::cancellation, [&](int, dice& own) { raise_children(all, 3, own.fork()); });
  require(all.begun == all.ended, "every thread ends");

  // The latch is destroyed as soon as it opens, while the last of them may still be in count_down().
  const int count = luck.between(1, 8);
  const auto ended = std::make_unique<ldb::latch>(count);
  for (int index = 0; index < count; ++index) {
    const auto stray = ldb::spawn([&done = *ended, own = luck.fork()]() mutable {
      own.dawdle();
      done.count_down();
      return std::make_unique<int>();
    });
    luck.dawdle();
  }
  ended->wait();
}

}  // namespace soak
