// Where in the code a thread was, by whichever evidence there is: a blocking point, a sample, or the calls around it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "profiler/analysis/tail/charge.hpp"
#include "profiler/analysis/unwinder.hpp"

namespace ldb::analysis {

struct place {
  enum class source : std::uint8_t {
    none,
    chain,      // `id` is the call chain of a wait or a hold
    sample,     // `id` is a stack of the sample log
    callers,    // `id` is a blocking point of the same thread, which may show who made its outermost logged call
    call,       // `id` is a call's site, and `outer` the call around it or `callers`
    offloaded,  // `id` is the call of ldb::blocking(), and `outer` the call that the pool's thread was in
  };

  source from = source::none;
  std::uint32_t id = 0;
  place_id outer = no_place;

  friend bool operator==(const place&, const place&) = default;
  std::size_t hash() const noexcept { return hash_of({paired(id, outer), static_cast<std::uint64_t>(from)}); }
};

class place_table {
 public:
  place_id intern(const place& wanted) {
    const auto [found, added] = ids_.try_emplace(wanted, static_cast<place_id>(places_.size()));
    if (added) places_.push_back(wanted);
    return found->second;
  }

  place_id of_chain(trace::chain_id site) {
    return site == trace::no_chain ? no_place : intern({place::source::chain, site});
  }

  const place& operator[](place_id id) const noexcept { return places_[id]; }

 private:
  std::vector<place> places_{1};
  flat_map<place, place_id> ids_;
};

// The samples of a trace, unwound.
class sample_log {
 public:
  struct stack {
    trace::chain frames;
    trace::sample_kind kind = trace::sample_kind::running;

    friend auto operator<=>(const stack&, const stack&) = default;
  };

  struct entry {
    std::uint64_t time = 0;
    trace::thread_id thread = trace::no_thread;
    std::uint32_t stack = 0;
    bool is_blocked = false;
  };

  void add(const trace::sample& taken, trace::chain frames) {
    const auto [found, added] =
        ids_.try_emplace({std::move(frames), taken.kind}, static_cast<std::uint32_t>(stacks_.size()));
    if (added) stacks_.emplace_back(&found->first, 0);
    ++stacks_[found->second].second;
    workers_[taken.worker].push_back(
        {taken.time, taken.thread, found->second, taken.kind == trace::sample_kind::blocked});
  }

  void finish() {
    for (auto& [worker, entries] : workers_) std::ranges::sort(entries, {}, &entry::time);
  }

  template <typename Test>
  void drop_if(Test is_useless) {
    std::vector<bool> useless;
    useless.reserve(stacks_.size());
    for (const auto& [each, count] : stacks_) useless.push_back(is_useless(each->frames));
    for (auto& [worker, entries] : workers_)
      std::erase_if(entries, [&](const entry& each) { return useless[each.stack]; });
  }

  std::span<const entry> between(std::uint16_t worker, std::uint64_t from, std::uint64_t to) const {
    const auto found = workers_.find(worker);
    if (found == workers_.end()) return {};
    const auto first = std::ranges::lower_bound(found->second, from, {}, &entry::time);
    return {first, std::ranges::lower_bound(first, found->second.end(), to, {}, &entry::time)};
  }

  const stack& operator[](std::uint32_t id) const noexcept { return *stacks_[id].first; }
  std::uint64_t count_of(std::uint32_t id) const noexcept { return stacks_[id].second; }

 private:
  std::map<stack, std::uint32_t> ids_;
  std::vector<std::pair<const stack*, std::uint64_t>> stacks_;
  std::map<std::uint16_t, std::vector<entry>> workers_;
};

}  // namespace ldb::analysis
