#include "runtime/io/descriptor.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <memory>

#include "base/fork.hpp"
#include "base/prefetch.hpp"
#include "base/race_detector.hpp"
#include "runtime/io/reception.hpp"
#include "runtime/runtime.hpp"

namespace ldb::detail {
namespace {

constexpr std::chrono::milliseconds abandoned_user_patience{500};

// The frames that a reader returns through. Among many connections they are cold, and would miss one after another.
constexpr std::size_t stack_below_waiter = 256;
constexpr std::size_t stack_above_waiter = 1024;

spin_lock free_list_lock;
descriptor* free_list = nullptr;

const in_forked_child forget_free_list{[] {
  start_afresh(free_list_lock);
  free_list = nullptr;
}};

}  // namespace

struct descriptor::socket_file {
  std::string path;
  struct stat identity;
  pid_t owner = getpid();

  // Unless another server has put its own there meanwhile, or it is the parent's.
  void remove() const noexcept {
    if (owner != getpid()) return;
    struct stat now{};
    if (lstat(path.c_str(), &now) == 0 && now.st_dev == identity.st_dev && now.st_ino == identity.st_ino)
      unlink(path.c_str());
  }
};

descriptor* descriptor::make(int number, kind type) {
  const race_detector::hidden own_work;
  std::unique_lock pool{free_list_lock};
  descriptor* made = free_list;
  if (made != nullptr) free_list = made->next_free_;
  pool.unlock();
  if (made == nullptr) made = new descriptor;

  const std::lock_guard guard{made->lock()};
  made->number_ = number;
  made->type_ = type;
  made->drained_at_.store(not_drained, relaxed);
  made->hung_up_.store(false, relaxed);
  made->released_ = false;
  made->registered = {};
  made->race_token = type == kind::file || type == kind::borrowed ? nullptr : token_of_unknown_peers();
  made->stamps_arrivals.store(false, relaxed);
  made->ring_reads.store(0, relaxed);
  made->watched_in_round.store(0, relaxed);
  made->named_shortage.store(false, relaxed);
  made->users_.store(one_user, relaxed);
  return made;
}

descriptor* descriptor::adopt(unique_fd file, kind type) {
  const race_detector::hidden own_work;
  descriptor* const made = make(file.get(), type);
  gauge::note_opened(file.release());
  if (worker* const here = worker::current()) here->observing().count_descriptors(1);
  return made;
}

descriptor* descriptor::borrow(int number) { return make(number, kind::borrowed); }

void descriptor::destroy(descriptor* target) noexcept {
  target->close();
  if (target->users_.load(acquire) != closed_bit) return;  // an abandoned thread still uses it
  const std::lock_guard pool{free_list_lock};
  target->next_free_ = std::exchange(free_list, target);
}

void descriptor::remove_at_close(std::string path) {
  const race_detector::hidden own_work;
  std::error_code failed;
  const std::filesystem::path whole = std::filesystem::absolute(path, failed);
  auto file = std::make_unique<socket_file>(socket_file{failed ? std::move(path) : whole.string(), {}});
  if (lstat(file->path.c_str(), &file->identity) == 0) file_ = file.release();
}

bool descriptor::enter() noexcept {
  for (std::uint32_t seen = users_.load(relaxed); (seen & closed_bit) == 0;)
    if (users_.compare_exchange_weak(seen, seen + one_user, acquire, relaxed)) return true;
  return false;
}

void descriptor::leave() noexcept {
  if (users_.fetch_sub(one_user, acq_rel) != (one_user | closed_bit)) return;
  const race_detector::hidden own_work;
  const int saved_errno = errno;
  if (const std::unique_ptr<socket_file> file{std::exchange(file_, nullptr)}) file->remove();
  // A worker that is collecting this socket's event holds a reference to it, and with it the connection and the
  // address, beyond ::close(). Removing it waits for that worker. If the instance is gone, the call fails or does no
  // harm.
  if (registered.epoll >= 0 && registered.fork_generation == fork_generation())
    epoll_ctl(registered.epoll, EPOLL_CTL_DEL, number_, nullptr);
  forget_arrivals(*this);
  if (type_ != kind::borrowed) {
    ::close(number_);
    gauge::note_closed();
    if (worker* const here = worker::current()) here->observing().count_descriptors(-1);
  }
  errno = saved_errno;

  wakeups woken;
  const std::lock_guard guard{lock()};
  released_ = true;
  woken.take_all(closers_);
}

void descriptor::close() noexcept {
  const ordered_operation ordered{this};
  if ((users_.fetch_or(closed_bit, acq_rel) & closed_bit) == 0) {
    {
      wakeups woken;
      const std::lock_guard guard{lock()};
      while (auto* const each = static_cast<io_waiter*>(waiters().pop_front())) {
        if (each->wait != nullptr) woken.settle(*each, outcome::closed);
        if (each->wake_event >= 0) eventfd_write(each->wake_event, 1);
      }
    }
    leave();
  }
  while (!wait_until_released() && !threads_were_abandoned()) continue;
}

bool descriptor::wait_until_released() noexcept {
  std::unique_lock guard{lock()};
  if (released_) return true;
  waiter mine;
  const blocking_point point{trace::reason::io_close, static_cast<std::uint64_t>(number_)};
  return wait_in(closers_, guard, mine, point, abandoned_user_patience, cancellation::ignored) == outcome::woken;
}

void descriptor::withdraw(io_waiter& node) noexcept {
  const std::lock_guard guard{lock()};
  if (node.is_linked()) waiters().remove(node);
}

void descriptor::on_edge(bool in, bool out, bool hung_up, std::uint64_t ticks) noexcept {
  wakeups woken;
  const std::lock_guard guard{lock()};
  if (in && !waiters().empty()) prefetch_lines(waiters().front(), stack_below_waiter, stack_above_waiter);
  if (hung_up) hung_up_.store(true, relaxed);
  if (type_ == kind::borrowed) in = out = true;  // it was registered for just what its one waiter wants
  if (in) edges_[static_cast<std::size_t>(direction::in)].fetch_add(1, release);
  if (out) edges_[static_cast<std::size_t>(direction::out)].fetch_add(1, release);
  for (waiter* next = waiters().front(); next != nullptr;) {
    auto& each = static_cast<io_waiter&>(*std::exchange(next, waiters().after(*next)));
    if (!each.wants_edges || !(each.awaited == direction::in ? in : out)) continue;
    each.ready_ticks = ticks;
    waiters().remove(each);
    woken.settle(each);
  }
}

}  // namespace ldb::detail
