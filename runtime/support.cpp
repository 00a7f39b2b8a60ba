#include <ldb/detail/support.hpp>

#include "profiler/recorder/dictionary.hpp"

namespace ldb::detail {

const char* keep_name(std::string_view name) noexcept {
  dictionary& names = dictionary::of_process();
  return names.text_of(names.name(name)).data();
}

}  // namespace ldb::detail
