// A connection to the control socket of a running process. Nothing is sent before the kernel has said who listens, and
// the process is never signalled or traced.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.hpp"
#include "profiler/cli/output.hpp"

namespace ldb::cli {

class silent_process : public command_error {
 public:
  using command_error::command_error;
};

// Everything throws command_error.
class attachment {
 public:
  // Sends the request, and waits until the process agrees.
  attachment(const std::string& process_text, std::string_view request);

  long process() const noexcept { return process_; }
  const std::string& program() const noexcept { return program_; }

  // The next piece of the answer, or nothing at its end. It is empty if the time passed, or a signal came.
  std::optional<std::string> receive(std::chrono::milliseconds patience);

  // The same, but a long silence throws silent_process.
  std::optional<std::string> receive_soon();

  // Tells the process that it is to end a recording.
  void finish_sending() noexcept;

 private:
  void read_answer();
  std::string subject() const;
  [[noreturn]] void fail(const std::string& what) const;

  long process_ = 0;
  std::string program_;
  detail::unique_fd socket_;
  std::string early_bytes_;  // that came with the answer's line
};

}  // namespace ldb::cli
