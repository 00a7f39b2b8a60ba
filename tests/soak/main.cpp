// soak SEED SECONDS [SCENE]: starts one runtime after another, and plays random scenes side by side in each.
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "tests/soak/faults.hpp"
#include "tests/soak/soak.hpp"

namespace soak {
namespace {

constexpr std::array scenes{scene{"mutex", play_mutex},
                            scene{"shared_mutex", play_shared_mutex},
                            scene{"semaphore", play_semaphore},
                            scene{"condition_variable", play_condition_variable},
                            scene{"phases", play_phases},
                            scene{"channels", play_channels},
                            scene{"family", play_family},
                            scene{"streams", play_streams},
                            scene{"datagrams", play_datagrams},
                            scene{"files", play_files},
                            scene{"pipe", play_pipe}};

constexpr unsigned hang_seconds = 60;
constexpr int scenes_in_a_row = 8;

std::array<std::atomic<int>, scenes.size()> playing{};
std::atomic<long> played{0};

void report_hang(int) {
  const auto say = [](std::string_view text) { static_cast<void>(write(STDERR_FILENO, text.data(), text.size()) < 0); };
  for (std::size_t index = 0; index < scenes.size(); ++index) {
    if (playing[index].load(std::memory_order_relaxed) == 0) continue;
    say("soak: this scene hangs: ");
    say(scenes[index].name);
    say("\n");
  }
  std::abort();
}

void play_scenes(dice& luck, std::string_view only) {
  for (int turn = 0; turn < scenes_in_a_row;) {
    const auto index = static_cast<std::size_t>(luck.below(scenes.size()));
    if (!only.empty() && only != scenes[index].name) continue;
    playing[index].fetch_add(1, std::memory_order_relaxed);
    const ldb::request tagged{scenes[index].name, ldb::starts_now};
    scenes[index].play(luck);
    playing[index].fetch_sub(1, std::memory_order_relaxed);
    played.fetch_add(1, std::memory_order_relaxed);
    ++turn;
  }
}

// Only the kinds that the scenes open, for the profiler opens some of its own at any time.
long count_scene_descriptors() {
  long count = 0;
  std::error_code gone;
  for (const auto& each : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    const std::string target = std::filesystem::read_symlink(each, gone);
    if (target.starts_with("socket:") || target.starts_with("pipe:") || target.ends_with("(deleted)")) ++count;
  }
  return count;
}

void run_runtime(dice& luck, std::string_view only) {
  ldb::config settings{.workers = std::array{1, 2, 2, 3, 8}[static_cast<std::size_t>(luck.below(5))]};
  settings.blocking_threads = luck.between(1, 8);
  if (luck.one_in(2)) settings.shuffle_seed = luck.below(1 << 30);
  if (luck.one_in(4)) settings.scheduler = ldb::scheduling::fifo;

  ldb::run(settings, [&] {
    const long descriptors = count_scene_descriptors();
    inject_faults(static_cast<std::uint64_t>(luck.below(1 << 30)), luck.one_in(4) ? 0 : 4U << luck.below(6));
    ldb::scope stages;
    for (int count = 1 << luck.below(4); count > 0; --count)
      stages.spawn([only, own = luck.fork()]() mutable { play_scenes(own, only); });
    stages.join();
    inject_faults(0, 0);
    while (ldb::stats().threads > 1) ldb::sleep_for(100us);  // detached threads are still ending
    require(ldb::stats().timers == 0, "no timer is left");
    require(count_scene_descriptors() <= descriptors, "no descriptor is left");
  });
}

}  // namespace

void require(bool holds, std::string_view what, std::source_location where) {
  if (holds) return;
  std::fprintf(stderr, "soak: %s:%u: this does not hold: %s\n", where.file_name(), where.line(),
               std::string{what}.c_str());
  std::abort();
}

bool went_well(std::error_code error, std::source_location where) {
  if (!error) return true;
  using enum std::errc;
  const bool is_injected = error == no_buffer_space || error == not_enough_memory || error == too_many_files_open ||
                           error == io_error || error == no_space_on_device;
  require(is_injected || error.category() == ldb::error_category(), "the error is not " + error.message(), where);
  return false;
}

void dice::dawdle() noexcept {
  const int choice = below(16);
  if (choice < 5) ldb::yield();
  if (choice != 5) return;
  const ldb::deadline until{delay()};
  if (ldb::sleep_until(until)) require(until.expired(), "a sleep never ends early");
}

void crew(dice& luck, int count, trouble wanted, const std::function<void(int, dice&)>& member) {
  std::vector<ldb::thread<>> threads;
  std::vector<std::thread> kernel_threads;
  ldb::semaphore kernel_threads_ended{0};
  for (int index = 0; index < count; ++index) {
    auto body = [&member, index, own = luck.fork()]() mutable { member(index, own); };
    if (luck.one_in(16)) {
      kernel_threads.emplace_back([&, body]() mutable {
        body();
        kernel_threads_ended.release();
      });
    } else {
      threads.push_back(ldb::spawn({.pinned = luck.one_in(8), .worker = luck.below(8)}, body));
    }
  }
  for (ldb::thread<>& each : threads) {
    if (wanted == trouble::none || !luck.one_in(3)) continue;
    ldb::sleep_for(luck.delay());
    each.cancel();
  }
  for (ldb::thread<>& each : threads)
    if (!went_well(each.join(luck.delay()).error())) each.join();
  for (std::size_t left = kernel_threads.size(); left > 0; --left) kernel_threads_ended.acquire();
  for (std::thread& each : kernel_threads) each.join();
}

}  // namespace soak

int main(int count, char** arguments) {
  using namespace soak;
  const std::string_view only = count > 3 ? arguments[3] : "";
  if (count < 3 || (!only.empty() && std::ranges::count(scenes, only, &scene::name) == 0)) {
    std::fputs("Usage: soak SEED SECONDS [SCENE]\n", stderr);
    return 2;
  }
  dice luck{std::strtoull(arguments[1], nullptr, 10)};
  const ldb::deadline end{std::chrono::duration<double>{std::strtod(arguments[2], nullptr)}};
  std::signal(SIGALRM, report_hang);
  long runtimes = 0;
  for (; runtimes == 0 || !end.expired(); ++runtimes) {
    alarm(hang_seconds);
    run_runtime(luck, only);
  }
  alarm(0);
  std::printf("%ld runtimes, %ld scenes, %lu faults\n", runtimes, played.load(), injected_faults());
}
