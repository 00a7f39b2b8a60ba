#include "sched/debugger_view.hpp"

#include <unistd.h>

#include <array>
#include <mutex>

#include "base/fork.hpp"
#include "sched/observer.hpp"
#include "stacks/x86_64/parked_context.hpp"

namespace ldb::detail {

// A change of layout needs a new version, here and in the script.
struct debugger_view {
  std::uint64_t version = 1;
  debugger_entry* first_worker = nullptr;

  const void* switch_resumes = nullptr;
#ifdef LDB_LINKED_STACKS
  std::uint64_t words_pushed_by_switch = 2;
#else
  std::uint64_t words_pushed_by_switch = 0;
#endif

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"  // its one base is not virtual
  std::uint64_t id = offsetof(thread_record, id);
  std::uint64_t context = offsetof(thread_record, context);
  std::uint64_t state = offsetof(thread_record, state);
  std::uint64_t slot = offsetof(thread_record, slot);
  std::uint64_t waits_in = offsetof(thread_record, waits_in);
  std::uint64_t waits_at = offsetof(thread_record, waits_at);
  std::uint64_t spawn_site = offsetof(thread_record, spawn_site);
  std::uint64_t notes = offsetof(thread_record, notes);
#pragma GCC diagnostic pop
  std::uint64_t awaited_object = offsetof(blocking_point, object);
  std::uint64_t awaited_name = offsetof(blocking_point, name);

  std::array<const char*, 32> reasons{};
};

extern "C" {
[[gnu::used]] constinit debugger_view ldb_debugger_view;
}

namespace {

std::mutex entries_mutex;

const in_forked_child forget_entries{[] {
  start_afresh(entries_mutex);
  ldb_debugger_view.first_worker = nullptr;
}};

}  // namespace

debugger_entry::debugger_entry(std::size_t index, const thread_registry& registry,
                               const void* place_of_running) noexcept
    : index_{index},
      kernel_thread_{static_cast<std::uint64_t>(gettid())},
      place_of_first_thread_{&registry.threads},
      place_of_running_{place_of_running} {
  const std::lock_guard lock{entries_mutex};
  debugger_view& view = ldb_debugger_view;
  view.switch_resumes = ldb_switch_resumes;
  for (std::size_t why = 0; why < view.reasons.size(); ++why)
    view.reasons[why] = to_string(static_cast<trace::reason>(why)).data();  // NOLINT(*-data-usage): they are literals
  next_ = view.first_worker;
  view.first_worker = this;
}

debugger_entry::~debugger_entry() {
  const std::lock_guard lock{entries_mutex};
  debugger_entry** link = &ldb_debugger_view.first_worker;
  while (*link != nullptr && *link != this) link = &(*link)->next_;
  if (*link != nullptr) *link = next_;
}

}  // namespace ldb::detail
