#include <ldb/detail/support.hpp>

#include "base/race_detector.hpp"
#include "profiler/recorder/dictionary.hpp"

namespace ldb::detail {

const char* keep_name(std::string_view name) noexcept {
  const race_detector::hidden own_work;
  dictionary& names = dictionary::of_process();
  return names.text_of(names.name(name)).data();
}

}  // namespace ldb::detail
