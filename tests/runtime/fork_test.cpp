// A child of fork() that does not exec shares the parent's descriptors, and has none of its workers.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

// Gives the child's wait status.
int in_child(const std::function<bool()>& succeeds) {
  const pid_t child = fork();
  if (child == 0) {
    set_alarm();
    _exit(succeeds() ? 0 : 1);
  }
  return blocking([child] {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  });
}

PROCESS_TEST(fork, lets_the_child_start_runtimes_of_its_own) {
  if (sanitized()) return;  // the sanitizers refuse new threads after such a fork
  EXPECT_EQ(spawn([] { return 1; }).join(), 1);
  EXPECT_EQ(in_child([] { return spawn([] { return sleep_for(1ms); }).join() && run([] { return true; }); }), 0);
}

PROCESS_TEST(fork, leaves_the_parents_sockets_alone) {
  run([] {
    const std::string path = testing::TempDir() + "ldb-fork-" + std::to_string(getpid());
    net::listener server = net::listener::bind("unix:" + path).value();
    connection link = connect_through(server);
    EXPECT_FAILS(link.far.receive(moment), errc::timed_out);

    const auto use_and_close = [&] {
      const bool timed_out = link.far.receive(moment).error() == errc::timed_out;
      link.far.close();
      server.close();
      return timed_out && this_thread::worker() == -1;
    };
    EXPECT_EQ(in_child(use_and_close), 0);

    EXPECT_TRUE(std::filesystem::exists(path));
    thread<> writer = start([&] { let_others_park(), send_behind_the_runtime(link.near); });
    EXPECT_EQ(read_exactly(link.far, 1), "x");
    writer.join();
  });
}

PROCESS_TEST(fork, frees_the_port_of_a_killed_server_for_its_successor) {
  if (sanitized()) return;
  for (int round = 0; round < 5; ++round) {
    net::listener server = net::listener::bind(any_loopback_port).value();
    const std::string address = address_of(server);
    const auto die_while_accepting = [&] {
      return run([&] {
        start([&] { server.accept(); });
        let_others_park();
        return kill(getpid(), SIGKILL) == 0;
      });
    };
    EXPECT_EQ(in_child(die_while_accepting), SIGKILL);
    server.close();
    EXPECT_OK(net::listener::bind(address));
  }
}

}  // namespace
}  // namespace ldb::test
