// liburing's own submit and wait functions keep state that only one thread may touch, so these use the shared indices.
#include "runtime/io/uring_queues.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/backoff.hpp"
#include "base/check.hpp"
#include "base/clock.hpp"

namespace ldb::detail {
namespace {

constexpr unsigned submission_entries = 256;
constexpr unsigned completion_entries = 2048;  // beyond that the kernel keeps them in a list
constexpr unsigned needed_features = IORING_FEAT_NODROP | IORING_FEAT_FAST_POLL | IORING_FEAT_EXT_ARG;

// From Linux 6.15. Without it an idle worker counts as waiting for the disk.
constexpr unsigned feature_no_iowait = 1U << 17;
constexpr unsigned enter_no_iowait = 1U << 7;

// The kernel's flag for pending work is only a hint once two workers have submitted to one ring.
constexpr std::int64_t nudge_period_when_flagged = 100 * microsecond;
constexpr std::int64_t nudge_period = 2 * millisecond;
constexpr std::int64_t nudge_effect_time = 150 * microsecond;  // it took 40 to 90 in a virtual machine

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

unsigned load(const unsigned* shared) noexcept { return __atomic_load_n(shared, __ATOMIC_ACQUIRE); }

}  // namespace

uring_queues::uring_queues() : is_cooperative_{membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)} {
  io_uring_params parameters{};
  parameters.flags = IORING_SETUP_CQSIZE | IORING_SETUP_SUBMIT_ALL;
  if (is_cooperative_) parameters.flags |= IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG;
  parameters.cq_entries = completion_entries;
  if (const int status = io_uring_queue_init_params(submission_entries, &ring_, &parameters); status < 0)
    throw std::system_error{-status, std::system_category(), "io_uring_setup"};

  // A filter may allow the one call and refuse the other.
  const bool has_features = (parameters.features & needed_features) == needed_features;
  if (!has_features || syscall(SYS_io_uring_enter, ring_.ring_fd, 0, 0, 0, nullptr, 0) < 0) {
    const int error = has_features ? errno : ENOSYS;
    io_uring_queue_exit(&ring_);
    throw std::system_error{error, std::system_category(), "io_uring_enter"};
  }
  for (unsigned index = 0; index < parameters.sq_entries; ++index) ring_.sq.array[index] = index;
  io_uring_ring_dontfork(&ring_);
}

io_uring_sqe& uring_queues::free_entry() noexcept {
  for (backoff patience; ring_.sq.sqe_tail - load(ring_.sq.khead) >= submission_entries; patience.wait()) enter(0);
  return *io_uring_get_sqe(&ring_);
}

void uring_queues::publish() noexcept {
  ring_.sq.sqe_head = ring_.sq.sqe_tail;
  __atomic_store_n(ring_.sq.ktail, ring_.sq.sqe_tail, __ATOMIC_RELEASE);
}

const io_uring_cqe* uring_queues::peek() const noexcept {
  const unsigned head = load(ring_.cq.khead);
  if (head == load(ring_.cq.ktail)) return nullptr;
  load(ring_.sq.ktail);  // the kernel orders a completion after its submission, but ThreadSanitizer cannot see that
  return &ring_.cq.cqes[head & (completion_entries - 1)];
}

std::uint64_t uring_queues::user_data_ahead(unsigned count) const noexcept {
  const unsigned head = load(ring_.cq.khead);
  return load(ring_.cq.ktail) - head > count ? ring_.cq.cqes[(head + count) & (completion_entries - 1)].user_data : 0;
}

bool uring_queues::has_unsubmitted() const noexcept { return load(ring_.sq.khead) != load(ring_.sq.ktail); }

bool uring_queues::has_more() const noexcept {
  return (load(ring_.sq.kflags) & (IORING_SQ_CQ_OVERFLOW | IORING_SQ_TASKRUN)) != 0;
}

void uring_queues::nudge_submitters() noexcept {
  if (!is_cooperative_) return;
  const bool flagged = (load(ring_.sq.kflags) & IORING_SQ_TASKRUN) != 0;
  const instant now = monotonic_now();
  if (now - last_nudge_.load(relaxed) < (flagged ? nudge_period_when_flagged : nudge_period)) return;
  last_nudge_.store(now, relaxed);
  if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) || !flagged) return;
  for (const instant end = monotonic_now() + nudge_effect_time; peek() == nullptr && monotonic_now() < end;)
    cpu_relax();
}

void uring_queues::enter(std::int64_t timeout_ns) noexcept {
  const unsigned submitted = load(ring_.sq.khead);
  const unsigned queued = load(ring_.sq.ktail) - submitted;
  const bool waits = timeout_ns != 0 && peek() == nullptr;
  if (queued == 0 && !waits && !has_more()) return;

  const __kernel_timespec timeout{timeout_ns / second, timeout_ns % second};
  io_uring_getevents_arg argument{};
  if (timeout_ns > 0) argument.ts = reinterpret_cast<std::uintptr_t>(&timeout);
  const unsigned flags =
      IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG | ((ring_.features & feature_no_iowait) != 0 ? enter_no_iowait : 0);

  // What was not submitted stays queued, so every error that can pass is cured by the next call.
  const int saved_errno = errno;
  if (syscall(SYS_io_uring_enter, ring_.ring_fd, queued, waits ? 1 : 0, flags, &argument, sizeof argument) < 0 &&
      errno != ETIME && errno != EINTR && errno != EAGAIN && errno != EBUSY && errno != ENOMEM)
    fatal("io_uring_enter failed: " + error_text(errno) +
          ". Did the program close ldb's descriptors? Try LDB_IO=epoll");
  errno = saved_errno;
}

}  // namespace ldb::detail
