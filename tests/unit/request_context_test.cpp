#include "sched/request_context.hpp"

#include <gtest/gtest.h>

namespace ldb::detail {
namespace {

using trace::reason;

class arrival_stamp : public testing::Test {
 protected:
  arrival_stamp() { context.set_token(&token); }

  void read(const int& source, std::uint64_t ticks, std::size_t bytes = 100) {
    context.on_read(&source, bytes, {ticks, 0});
  }

  // Zero for "now".
  std::uint64_t next_start() { return context.take_arrival().value_or(socket_arrival{}).ticks; }

  const request_context::token token = std::make_shared<char>();
  request_context context;
  const int client = 0;
  const int backend = 0;
};

TEST_F(arrival_stamp, serves_a_whole_pipeline_whatever_its_requests_wait_for) {
  read(client, 7);
  for (const reason why : {reason::lock, reason::sleep, reason::io_read, reason::join}) {
    EXPECT_EQ(next_start(), 7U);
    const request_context::token open = token;
    context.on_wait(why);
    read(backend, 99);
  }
  context.on_wait(reason::io_write);
  EXPECT_EQ(next_start(), 7U);
}

TEST_F(arrival_stamp, of_merged_segments_is_the_oldest_for_the_first_request_only) {
  context.on_read(&client, 100, {.ticks = 7, .earlier_ns = 20, .first_earlier_ns = 900});
  EXPECT_EQ(context.take_arrival().value_or(socket_arrival{}).earlier_ns, 900U);
  EXPECT_EQ(context.take_arrival().value_or(socket_arrival{}).earlier_ns, 20U);
}

TEST_F(arrival_stamp, ends_when_the_thread_waits_for_other_work) {
  for (const reason why : {reason::sleep, reason::semaphore, reason::channel_receive, reason::blocking_call}) {
    read(client, 7);
    context.on_wait(why);
    EXPECT_EQ(next_start(), 0U) << to_string(why);
  }
}

TEST_F(arrival_stamp, serves_no_more_requests_than_the_read_had_bytes) {
  read(client, 7, 2);
  EXPECT_EQ(next_start(), 7U);
  EXPECT_EQ(next_start(), 7U);
  EXPECT_EQ(next_start(), 0U);
}

TEST_F(arrival_stamp, ends_when_a_request_reads_on_from_the_same_socket) {
  read(client, 7);
  {
    const request_context::token open = token;
    read(client, 8);
  }
  EXPECT_EQ(next_start(), 0U);
}

TEST_F(arrival_stamp, serves_a_batch_but_not_a_later_step_of_a_request) {
  read(client, 7);
  EXPECT_EQ(next_start(), 7U);
  const request_context::token open = token;
  EXPECT_EQ(next_start(), 7U);
  read(backend, 99);
  EXPECT_EQ(next_start(), 0U);
}

TEST_F(arrival_stamp, leaves_no_ended_request_for_children_to_inherit) {
  context.inherit(5);
  const std::uint64_t outside_first = context.enter(1);
  request_context::token first = token;
  const std::uint64_t outside_second = context.enter(2);
  request_context::token second = token;
  EXPECT_EQ(context.current(), 2U);
  context.leave(1, outside_first);
  first.reset();
  context.leave(2, outside_second);
  second.reset();
  EXPECT_EQ(context.current(), 5U);
}

}  // namespace
}  // namespace ldb::detail
