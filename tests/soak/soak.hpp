// What the soak's scenes share.
//
// 1. A scene checks what must hold under any schedule: nothing is lost, doubled, early or shared.
// 2. Some waits in each scene have no deadline, so a lost wake-up is a hang, and the alarm reports it.
// 3. The scenes' data is not atomic where ldb should order it, so ThreadSanitizer checks that too.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <ldb/ldb.hpp>
#include <source_location>
#include <string_view>

#include "base/random.hpp"

namespace soak {

using namespace std::chrono_literals;

void require(bool holds, std::string_view what, std::source_location where = std::source_location::current());

// Whether the wait succeeded. It may fail only by its deadline, a cancellation, a close or an injected fault.
bool went_well(std::error_code error, std::source_location where = std::source_location::current());

class dice {
 public:
  explicit dice(std::uint64_t seed) noexcept : random_{seed} {}

  int below(int limit) noexcept { return static_cast<int>(random_.below(static_cast<std::uint32_t>(limit))); }
  int between(int least, int most) noexcept { return least + below(most - least + 1); }
  bool one_in(int count) noexcept { return below(count) == 0; }
  dice fork() noexcept { return dice{std::uint64_t{random_.below(~0U)} << 32 | random_.below(~0U)}; }

  // Up to about a millisecond, with every order of magnitude as likely as the next.
  std::chrono::nanoseconds delay() noexcept { return std::chrono::nanoseconds{below(1 << between(6, 20))}; }
  ldb::deadline deadline() noexcept { return one_in(2) ? ldb::forever : ldb::deadline{delay()}; }

  // Yields, sleeps or does nothing.
  void dawdle() noexcept;

 private:
  ldb::detail::fast_random random_;
};

enum class trouble : bool { none, cancellation };

// Runs `member(index, dice)` in `count` threads, some pinned and some plain kernel threads, and waits for them all.
void crew(dice& luck, int count, trouble wanted, const std::function<void(int, dice&)>& member);

struct scene {
  const char* name;
  void (*play)(dice&);
};

void play_mutex(dice& luck);
void play_shared_mutex(dice& luck);
void play_semaphore(dice& luck);
void play_condition_variable(dice& luck);
void play_phases(dice& luck);
void play_channels(dice& luck);
void play_family(dice& luck);
void play_streams(dice& luck);
void play_datagrams(dice& luck);
void play_files(dice& luck);
void play_pipe(dice& luck);

}  // namespace soak
