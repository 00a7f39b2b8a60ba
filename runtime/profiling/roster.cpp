#include "runtime/profiling/roster.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/fork.hpp"
#include "base/immortal.hpp"
#include "sched/census.hpp"

namespace ldb::detail {
namespace {

const in_forked_child forget_members{[] { start_afresh(roster::of_process()); }};

void equip(scheduler& threads, recorder& destination) {
  if (threads.worker_at(0).observing().ring() != nullptr) return;
  for (std::size_t index = 0; event_ring* const ring : destination.open_rings(threads.size()))
    threads.worker_at(index++).observing().equip(destination, *ring);
}

}  // namespace

roster& roster::of_process() noexcept {
  static immortal<roster> instance;
  return *instance;
}

void roster::join(scheduler& started, const std::string& io_backend) {
  const std::lock_guard lock{mutex_};
  member added{&started, io_backend};
  members_.reserve(members_.size() + 1);
  if (recorder* const destination = active_recorder()) equip(started, *destination);
  members_.push_back(std::move(added));
}

void roster::leave(scheduler& ending) noexcept {
  const std::lock_guard lock{mutex_};
  std::erase_if(members_, [&](const member& each) { return each.threads == &ending; });
}

bool roster::describe(trace::process_info& process) {
  const std::lock_guard lock{mutex_};
  for (const member& each : members_) {
    process.workers += each.threads->size();
    process.io_backend = each.io_backend;
  }
  return !members_.empty();
}

void roster::begin_recording(recorder& destination) {
  const std::lock_guard lock{mutex_};
  const auto for_each_probe = [&](auto visit) {
    for (const member& each : members_)
      for (std::size_t index = 0; index < each.threads->size(); ++index)
        if (worker& one = each.threads->worker_at(index); probe* const own = one.observing().own_probe())
          visit(one, *own);
  };
  for (const member& each : members_) equip(*each.threads, destination);
  for_each_probe([&](worker&, probe& own) { own.forget_turn(destination.clock().after()); });
  destination.resume_probes();
  recording.store(true, seq_cst);
  if (members_.empty()) return;

  // A switch has no fence between naming its thread and reading that flag. After this, any that missed it has landed.
  std::this_thread::sleep_for(std::chrono::milliseconds{1});
  for_each_probe([](worker& one, probe& own) {
    const running_thread found = find_running(one);
    own.learn_turn(found.id, found.stack_top);
  });
}

void roster::visit(const std::function<void(scheduler&)>& each) {
  const std::lock_guard lock{mutex_};
  for (const member& one : members_) each(*one.threads);
}

void close_rings_of(scheduler& ended) {
  if (ended.worker_at(0).observing().ring() == nullptr) return;
  std::vector<event_ring*> rings;
  rings.reserve(ended.size());
  for (std::size_t index = 0; index < ended.size(); ++index) rings.push_back(ended.worker_at(index).observing().ring());
  active_recorder()->close_rings(rings);
}

}  // namespace ldb::detail
