#pragma once

#include "base/clock.hpp"
#include "profiler/format/records.hpp"

namespace ldb::detail {

// While one lives, the calling kernel thread starts no zone that needs a name or a recorder. The allocator may have
// zones, and making those allocates.
class zone_set_up {
 public:
  zone_set_up() noexcept;
  zone_set_up(const zone_set_up&) = delete;
  ~zone_set_up();

  bool is_nested() const noexcept { return is_nested_; }

 private:
  const bool is_nested_;
};

// Sets how zones read the clock, and measures their overhead into `process`. Call it before any is recorded.
void prepare_zones(const tick_clock& clock, bool is_precise, trace::process_info& process) noexcept;

}  // namespace ldb::detail
