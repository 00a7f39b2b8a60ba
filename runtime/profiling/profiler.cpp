#include <ldb/blocking.hpp>
#include <ldb/profiler.hpp>

#include "base/immortal.hpp"
#include "runtime/profiling/session.hpp"

namespace ldb::profiler {
namespace {

class profiler_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "ldb::profiler"; }

  std::string message(int code) const override {
    switch (static_cast<errc>(code)) {
      case errc::already_started:
        return "that recording has been started already";
      case errc::not_started:
        return "no recording has been started";
      case errc::not_in_flight_mode:
        return "there is no flight recording; LDB_PROFILE=flight starts one";
      case errc::too_many_dumps:
        return "too many dumps were asked for; the next may be taken in a second";
      case errc::dump_too_large:
        return "the dump alone is larger than LDB_DUMP_LIMIT";
      case errc::recorder_ended:
        return "the recorder has ended, as the process is exiting or ran out of memory";
    }
    return "unknown ldb::profiler error";
  }
};

// The system would cut the path there.
template <typename Call>
auto with_path(std::string_view path, Call call) -> decltype(call(std::string{})) {
  if (path.find('\0') != std::string_view::npos) return std::make_error_code(std::errc::invalid_argument);
  return blocking([&] { return call(std::string{path}); });
}

}  // namespace

std::error_code make_error_code(errc error) noexcept {
  static detail::immortal<profiler_category> category;
  return {static_cast<int>(error), *category};
}

result<void> start() { return start(""); }
result<void> start(detail::path_view path) { return with_path(path.text, detail::start_recording); }
result<std::string> stop() { return blocking(detail::stop_recording); }
result<std::string> dump() { return dump(""); }
result<std::string> dump(detail::path_view path) { return with_path(path.text, detail::save_dump); }

}  // namespace ldb::profiler
