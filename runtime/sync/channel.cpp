// Whoever comes second does the work for both: it settles the other's wait, and then moves the item. So an item moves
// only for a wait that can no longer time out, and a woken thread need not take the lock again.
#include <algorithm>
#include <ldb/detail/channel_core.hpp>
#include <limits>
#include <new>
#include <stdexcept>

#include "runtime/waiting.hpp"

namespace ldb::detail {
namespace {

using status = channel_operation::status;

std::byte* allocate_buffer(const element_type& type, std::size_t capacity) {
  if (capacity == 0) return nullptr;
  if (capacity > std::numeric_limits<std::ptrdiff_t>::max() / type.size)
    throw std::length_error{"ldb: a channel's capacity is too large; its whole buffer is allocated at once"};
  return static_cast<std::byte*>(::operator new(capacity * type.size, std::align_val_t{type.alignment}));
}

channel_operation* take_partner(intrusive_list<waiter>& queue, wakeups& woken) noexcept {
  auto* const partner = static_cast<channel_operation*>(woken.take_one(queue));
  if (partner != nullptr) partner->state = status::done;
  return partner;
}

result<void> result_of(const channel_operation& operation) noexcept {
  if (operation.state == status::closed) return errc::closed;
  return {};
}

std::uint32_t random_below(std::size_t limit) noexcept {
  const auto bound = static_cast<std::uint32_t>(limit);
  worker* const here = worker::current();
  return here != nullptr ? here->random().below(bound) : fast_random{cycle_count()}.below(bound);
}

}  // namespace

channel_core::channel_core(const element_type& type, std::size_t capacity, label name)
    : type_{type}, capacity_{capacity}, buffer_{allocate_buffer(type, capacity)}, name_{name} {}

channel_core::~channel_core() {
  if (lock_.is_locked()) lock_.wait_until_free();
  race_detector::receive(this);
  for (std::size_t offset = 0; offset < count_; ++offset) type_.destroy(element(offset));
  if (buffer_ != nullptr) ::operator delete(buffer_, std::align_val_t{type_.alignment});
}

inline void* channel_core::element(std::size_t offset) const noexcept {
  const std::size_t index = first_ + offset;
  return buffer_ + (index < capacity_ ? index : index - capacity_) * type_.size;
}

inline bool channel_core::attempt_send(void* item, wakeups& woken) noexcept {
  if (const channel_operation* const receiver = take_partner(receivers_, woken)) {
    type_.move_construct(receiver->item, item);
    return true;
  }
  if (count_ == capacity_) return false;
  type_.move_construct(element(count_++), item);
  return true;
}

inline bool channel_core::attempt_receive(void* item, wakeups& woken) noexcept {
  const channel_operation* const sender = take_partner(senders_, woken);
  if (count_ == 0) {
    if (sender != nullptr) type_.move_construct(item, sender->item);
    return sender != nullptr;
  }
  type_.move_construct(item, element(0));
  type_.destroy(element(0));
  if (++first_ == capacity_) first_ = 0;
  --count_;
  if (sender != nullptr) type_.move_construct(element(count_++), sender->item);
  return true;
}

// False if it has to wait.
inline bool channel_core::attempt(channel_operation& operation, wakeups& woken) noexcept {
  race_detector::receive(this);
  const bool done =
      operation.sends ? !closed_ && attempt_send(operation.item, woken) : attempt_receive(operation.item, woken);
  race_detector::publish(this);
  if (done && !operation.sends && recording.load(relaxed)) [[unlikely]]
    current_thread().state->requests.on_wait(trace::reason::channel_receive);
  if (done || closed_) operation.state = done ? status::done : status::closed;
  return done || closed_;
}

[[gnu::flatten]] result<void> channel_core::perform(channel_operation& operation, deadline until) noexcept {
  if (fails_as_cancelled()) return errc::cancelled;
  wakeups woken;
  std::unique_lock guard{lock_};
  if (attempt(operation, woken)) return result_of(operation);
  const auto why = operation.sends ? trace::reason::channel_send : trace::reason::channel_receive;
  return to_result(
      wait_in(queue_of(operation), guard, operation, point_at(why, this, name_), until, cancellation::honoured));
}

result<void> channel_core::perform_if_ready(channel_operation& operation) noexcept {
  wakeups woken;
  const std::lock_guard guard{lock_};
  if (!attempt(operation, woken)) return errc::timed_out;
  return result_of(operation);
}

result<std::size_t> channel_core::select(std::span<channel_operation> operations, std::span<channel_core*> scratch,
                                         deadline until) noexcept {
  if (fails_as_cancelled()) return errc::cancelled;

  // Each channel once, in the order of addresses, so that two selects cannot deadlock.
  std::ranges::transform(operations, scratch.begin(), &channel_operation::channel);
  std::ranges::sort(scratch);
  const std::span<channel_core*> channels{scratch.begin(), std::ranges::unique(scratch).begin()};
  const auto unlock_all = [&] {
    for (channel_core* each : channels) each->lock_.unlock();
  };

  // Wrong only where every partner's wait has ended already, and then the attempt takes them out of the queue.
  const auto looks_ready = [](const channel_operation& operation) {
    const channel_core& on = *operation.channel;
    if (on.closed_) return true;
    return operation.sends ? on.count_ < on.capacity_ || !on.receivers_.empty() : on.count_ > 0 || !on.senders_.empty();
  };

  wakeups woken;
  for (channel_core* each : channels) each->lock_.lock();
  while (const auto ready = static_cast<std::size_t>(std::ranges::count_if(operations, looks_ready))) {
    std::size_t index = 0;
    for (std::uint32_t skipped = random_below(ready); !looks_ready(operations[index]) || skipped-- > 0;) ++index;
    if (!operations[index].channel->attempt(operations[index], woken)) continue;
    unlock_all();
    return index;
  }

  pending_wait wait;
  for (channel_operation& each : operations) {
    race_detector::publish(each.channel);
    each.wait = &wait;
    each.channel->queue_of(each).push_back(each);
  }
  unlock_all();
  const outcome how = wait.park({trace::reason::select}, to_instant(until), true);

  result<std::size_t> chosen = static_cast<errc>(how);
  for (std::size_t index = 0; channel_operation & each : operations) {
    const std::lock_guard guard{each.channel->lock_};
    if (each.is_linked()) each.channel->queue_of(each).remove(each);
    if (each.state != status::pending) chosen = index;
    each.wait = nullptr;
    ++index;
  }
  return chosen;
}

void channel_core::close() noexcept {
  wakeups woken;
  const std::lock_guard guard{lock_};
  race_detector::publish(this);
  closed_ = true;
  for (intrusive_list<waiter>* queue : {&receivers_, &senders_})
    while (waiter* const each = woken.take_one(*queue, outcome::closed))
      static_cast<channel_operation*>(each)->state = status::closed;
}

bool channel_core::is_closed() const noexcept {
  const std::lock_guard guard{lock_};
  race_detector::receive(this);
  return closed_;
}

std::size_t channel_core::size() const noexcept {
  const std::lock_guard guard{lock_};
  race_detector::receive(this);
  return count_;
}

}  // namespace ldb::detail
