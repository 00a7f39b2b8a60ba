// Judges what the product prints by the C library's UTF-8, which shares no mistake with the product's own.
#pragma once

#include <clocale>
#include <cwchar>
#include <string_view>

#include "tests/fuzz/target.hpp"

namespace ldb::fuzz {

// Valid UTF-8, with no control character but those `allowed`.
inline bool is_safe_to_print(std::string_view text, std::string_view allowed = {}) {
  static const bool has_locale = std::setlocale(LC_CTYPE, "C.UTF-8") != nullptr;
  require(has_locale, "the locale C.UTF-8 exists");
  for (std::mbstate_t state{}; !text.empty();) {
    wchar_t code = 0;
    const std::size_t bytes = std::mbrtowc(&code, text.data(), text.size(), &state);
    if (bytes == 0 || bytes > text.size() || code > 0x10ffff) return false;
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    if (is_control && allowed.find(text.front()) == std::string_view::npos) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

}  // namespace ldb::fuzz
