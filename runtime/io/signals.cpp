// A handler, not a signalfd: that would need the signals blocked in every kernel thread, also in those that are not
// ours, and children would inherit the mask. The handler counts the signal and writes to one eventfd. Each waiter
// watches that through an edge-triggered epoll instance of its own, so that all of them see every write.
#include "runtime/io/signals.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <ldb/io.hpp>
#include <mutex>
#include <optional>

#include "base/backoff.hpp"
#include "base/race_detector.hpp"
#include "runtime/io/operations.hpp"

namespace ldb::detail {
namespace {

using signal_counts = std::array<std::uint32_t, NSIG>;

// What the handler touches.
std::array<atomic<std::uint32_t>, NSIG> delivered{};
atomic<int> event_number{-1};
atomic<int> running_handlers{0};

std::mutex table_mutex;  // guards the next three
std::array<std::optional<struct sigaction>, NSIG> earlier_actions;
signal_counts consumed{};
std::size_t waiting_threads = 0;

void on_signal(int number) {
  const race_detector::hidden own_work;
  const int saved_errno = errno;
  running_handlers.fetch_add(1, seq_cst);
  delivered[static_cast<std::size_t>(number)].fetch_add(1, release);
  if (const int event = event_number.load(seq_cst); event >= 0) eventfd_write(event, 1);
  running_handlers.fetch_sub(1, release);
  errno = saved_errno;
}

std::error_code take_over(int number) noexcept {
  if (number <= 0 || number >= NSIG) return error_of(-EINVAL);
  if (event_number.load(relaxed) < 0) event_number.store(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), seq_cst);
  if (event_number.load(relaxed) < 0) return last_error();

  const auto index = static_cast<std::size_t>(number);
  if (earlier_actions[index]) return {};
  consumed[index] = delivered[index].load(relaxed);
  struct sigaction ours{};
  struct sigaction earlier{};
  ours.sa_handler = on_signal;
  ours.sa_flags = SA_RESTART | SA_ONSTACK;
  if (sigaction(number, &ours, &earlier) != 0) return last_error();
  earlier_actions[index] = earlier;
  return {};
}

// A signal that the whole process blocks would never reach the handler.
void unblock_on_this_kernel_thread(std::initializer_list<int> signals) noexcept {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) sigaddset(&set, number);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

result<int> wait_for_delivery(std::initializer_list<int> signals, const signal_counts& at_start, deadline until) {
  const unique_fd watcher{epoll_create1(EPOLL_CLOEXEC)};
  epoll_event edge{.events = EPOLLIN | EPOLLET, .data = {}};
  if (!watcher || epoll_ctl(watcher.get(), EPOLL_CTL_ADD, event_number.load(relaxed), &edge) != 0) return last_error();

  for (;;) {
    epoll_wait(watcher.get(), &edge, 1, 0);
    for (const int number : signals) {
      const auto index = static_cast<std::size_t>(number);
      if (delivered[index].load(acquire) == at_start[index]) continue;
      const std::lock_guard lock{table_mutex};
      consumed[index] = delivered[index].load(relaxed);
      return number;
    }
    if (const auto ready = wait_for_descriptor(watcher.get(), POLLIN, until, trace::reason::signal); !ready)
      return ready;
  }
}

}  // namespace

result<int> wait_for_signal(std::initializer_list<int> signals, deadline until) {
  if (signals.size() == 0) return error_of(-EINVAL);
  if (fails_as_cancelled()) return errc::cancelled;
  const ordered_operation ordered{nullptr};
  std::unique_lock lock{table_mutex};
  for (const int number : signals)
    if (const std::error_code refused = take_over(number)) return refused;
  const signal_counts at_start = consumed;
  ++waiting_threads;
  lock.unlock();

  unblock_on_this_kernel_thread(signals);
  const result<int> number = wait_for_delivery(signals, at_start, until);
  lock.lock();
  --waiting_threads;
  return number;
}

void release_signals() noexcept {
  const std::lock_guard lock{table_mutex};
  if (waiting_threads > 0) return;
  for (int number = 1; number < NSIG; ++number) {
    const std::optional<struct sigaction> earlier =
        std::exchange(earlier_actions[static_cast<std::size_t>(number)], {});
    struct sigaction present{};
    if (earlier && sigaction(number, nullptr, &present) == 0 && present.sa_handler == on_signal)
      sigaction(number, &*earlier, nullptr);
  }
  const unique_fd event{event_number.exchange(-1, seq_cst)};
  for (backoff patience; running_handlers.load(seq_cst) != 0;) patience.wait();
}

}  // namespace ldb::detail
