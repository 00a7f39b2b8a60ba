#include <ldb/local.hpp>
#include <mutex>
#include <vector>

#include "base/immortal.hpp"
#include "base/race_detector.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {
namespace {

struct key_allocator {
  spin_lock lock;
  std::vector<std::size_t> free_indices;  // it has room for every index
  std::size_t indices = 0;
  std::uint64_t serials = 0;
};

key_allocator& keys() {
  static immortal<key_allocator> instance;
  return *instance;
}

[[gnu::noinline]] void destroy_values_when_kernel_thread_ends() {
  struct at_thread_end {
    ~at_thread_end() { kernel_thread_record().state->locals.destroy_all(); }
  };
  static thread_local const at_thread_end cleanup;
}

}  // namespace

local_key::local_key() {
  const race_detector::hidden own_work;
  key_allocator& all = keys();
  const std::lock_guard lock{all.lock};
  serial_ = ++all.serials;
  if (all.free_indices.empty()) {
    if (all.free_indices.capacity() <= all.indices) all.free_indices.reserve(2 * all.indices + 1);
    index_ = all.indices++;
  } else {
    index_ = all.free_indices.back();
    all.free_indices.pop_back();
  }
}

local_key::~local_key() {
  const race_detector::hidden own_work;
  key_allocator& all = keys();
  const std::lock_guard lock{all.lock};
  all.free_indices.push_back(index_);
}

void* local_key::find() const noexcept { return current_thread().state->locals.find(index_, serial_); }

void* local_key::store(local_value value) const {
  thread_record& self = current_thread();
  if (self.is_kernel_thread()) destroy_values_when_kernel_thread_ends();
  return self.state->locals.store(index_, serial_, std::move(value));
}

}  // namespace ldb::detail
