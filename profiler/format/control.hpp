// How ldbprof talks to a running process. docs/always-on.md specifies it.
//
// The process listens on an abstract Unix socket, whose name has a random end so that no one can take it first. A
// client sends one line, and gets one line: that all is well, or what is wrong. A trace follows a good answer, up to
// the end of the stream.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ldb::control {

// Without the leading zero byte. `process` is the id as the process itself knows it.
inline std::string socket_name_start(long process) { return "ldb-control/" + std::to_string(process) + "/"; }

inline constexpr std::size_t longest_line_bytes = 512;

inline constexpr std::string_view record_request = "ldb 1 record";  // until the client shuts its end down
inline constexpr std::string_view dump_request = "ldb 1 dump";
inline constexpr std::string_view threads_request = "ldb 1 threads";

inline constexpr std::string_view good_answer = "ok";
inline constexpr std::string_view bad_answer_start = "no: ";  // the rest completes "process 123 ..."

}  // namespace ldb::control
