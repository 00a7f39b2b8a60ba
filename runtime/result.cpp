#include <ldb/result.hpp>
#include <string>

#include "base/immortal.hpp"

namespace ldb {
namespace {

class wait_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "ldb"; }

  std::string message(int code) const override {
    switch (static_cast<errc>(code)) {
      case errc::timed_out:
        return "the deadline passed";
      case errc::cancelled:
        return "the thread was cancelled";
      case errc::closed:
        return "it was closed";
    }
    return "unknown ldb error";
  }

  std::error_condition default_error_condition(int code) const noexcept override {
    if (static_cast<errc>(code) == errc::timed_out) return std::errc::timed_out;
    if (static_cast<errc>(code) == errc::cancelled) return std::errc::operation_canceled;
    return {code, *this};
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  static detail::immortal<wait_category> category;
  return *category;
}

}  // namespace ldb
