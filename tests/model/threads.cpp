#include "tests/model/threads.hpp"

#include <cxxabi.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "sched/lifecycle.hpp"

namespace ldb::model {
namespace {

using namespace detail;

thread_local thread_record* own_kernel_thread = nullptr;

// Like an eventfd, but it orders no memory, for the poller's contract does not promise that.
class sleeping_poller final : public poller {
 public:
  void poll(std::int64_t timeout_ns) noexcept override {
    if (woken_.exchange(false, relaxed) || timeout_ns == 0 || rarely()) return;
    if (sleep_on(this, timeout_ns == no_timeout ? never : monotonic_now() + timeout_ns))
      woken_.exchange(false, relaxed);
  }

  void poll_for_owner() noexcept override {}

  void wake() noexcept override {
    woken_.exchange(true, relaxed);
    wake_one(this);
  }

 private:
  atomic<bool> woken_{false};
};

}  // namespace

void register_thread_locals() noexcept {
  keep_per_kernel_thread(static_cast<void*>(&own_kernel_thread), sizeof(void*));
  keep_per_kernel_thread(static_cast<void*>(&ldb_current_worker), sizeof(void*));
  keep_per_kernel_thread(&ldb_locks_held, sizeof ldb_locks_held);
  keep_per_kernel_thread(&ldb_running_thread, sizeof ldb_running_thread);
  keep_per_kernel_thread(&errno, sizeof errno);
  keep_per_kernel_thread(abi::__cxa_get_globals(), 2 * sizeof(void*));
}

waiting_equipment::waiting_equipment() noexcept {
  record_.state = &state_;
  record_.wake_up = &wake_up_;
  own_kernel_thread = &record_;
}

waiting_equipment::~waiting_equipment() { own_kernel_thread = nullptr; }

plain_thread::plain_thread(std::function<void()> body)
    : thread_{[body = std::move(body)] {
        const waiting_equipment own;
        body();
      }} {}

void light_thread::start_on(worker& first, placement where) noexcept {
  home = &first;
  pinned = where == pinned_there || first.owner().size() == 1;
  if (worker::current() == &first) return first.schedule_new(*this);
  first.post(*this);
}

void light_thread::run() noexcept {
  expect(!std::exchange(has_run_, true), "a thread starts once");
  const worker* const first = worker::current();
  body_();
  expect(!pinned || worker::current() == first, "a pinned thread stays on its worker");
  ended_.give();
}

runtime::runtime(std::size_t workers, std::size_t team_size) {
  std::vector<std::unique_ptr<poller>> pollers(workers);
  for (auto& each : pollers) each = std::make_unique<sleeping_poller>();
  scheduler_settings settings;
  settings.cpus = workers;
  settings.cpus_per_team = team_size;
  scheduler_ = std::make_unique<scheduler>(settings, std::move(pollers));
}

runtime::~runtime() { expect(scheduler_->stop(never), "every worker ends"); }

}  // namespace ldb::model

namespace ldb::detail {

thread_record& kernel_thread_record() noexcept {
  model::expect(model::own_kernel_thread != nullptr, "a kernel thread that waits has its waiting_equipment");
  return *model::own_kernel_thread;
}

transfer thread_main(transfer arrived) noexcept {
  auto& self = static_cast<model::light_thread&>(worker::begin_thread(arrived));
  thread_state& state = *self.state;
  self.run();
  return worker::current()->exit(state, false, nullptr);
}

}  // namespace ldb::detail
