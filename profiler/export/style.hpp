#pragma once

#include <string>
#include <string_view>

namespace ldb::exporting {

// Emphasis for a terminal. The text must be printable already.
struct style {
  bool has_colour = false;

  std::string strong(std::string_view text) const { return in("1", text); }
  std::string culprit(std::string_view text) const { return in("1;31", text); }
  std::string advice(std::string_view text) const { return in("36", text); }

 private:
  std::string in(std::string_view code, std::string_view text) const {
    if (!has_colour) return std::string{text};
    return std::string{"\x1b["}.append(code).append("m").append(text).append("\x1b[0m");
  }
};

}  // namespace ldb::exporting
