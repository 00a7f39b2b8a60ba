#include "profiler/analysis/tail/causes.hpp"

#include <array>

namespace ldb::analysis {

std::string_view to_string(way_kind kind) noexcept {
  static constexpr auto words = std::to_array<std::string_view>(
      {"lock", "hog", "blocking_call", "compute", "io", "sleep", "queue", "os", "unexplained"});
  return words[static_cast<std::size_t>(kind)];
}

way_kind cause_part::kind() const noexcept {
  using trace::reason;
  if (is_unexplained(what)) return way_kind::unexplained;
  if (is_os(what)) return way_kind::os;
  if (!has_culprit(what) || what == activity::serving_others || is_unseen) return way_kind::queue;
  if (what == activity::holding) return way_kind::lock;
  if (in_kernel || waited_in == reason::blocking_call) return way_kind::blocking_call;
  if (what == activity::hogging || what == activity::crowding) return way_kind::hog;
  if (waited_in == reason::none) return way_kind::compute;
  if (waited_in >= reason::io_read && waited_in <= reason::file) return way_kind::io;
  return waited_in == reason::sleep || timed_out ? way_kind::sleep : way_kind::queue;
}

}  // namespace ldb::analysis
