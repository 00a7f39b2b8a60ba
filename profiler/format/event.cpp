#include "profiler/format/event.hpp"

#include <array>

namespace ldb::trace {

std::string_view to_string(reason why) noexcept {
  static constexpr auto words = std::to_array<std::string_view>({"none",       "start",         "exit",
                                                                 "yield",      "sleep",         "join",
                                                                 "lock",       "shared lock",   "condition variable",
                                                                 "semaphore",  "latch",         "barrier",
                                                                 "call_once",  "channel send",  "channel receive",
                                                                 "select",     "blocking call", "read",
                                                                 "write",      "accept",        "connect",
                                                                 "descriptor", "close",         "signal",
                                                                 "file",       "held back"});
  static_assert(words.size() == static_cast<std::size_t>(reason::held_back) + 1);
  const auto index = static_cast<std::size_t>(why);
  return index < words.size() ? words[index] : "wait";
}

}  // namespace ldb::trace
