#include "profiler/cli/output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "profiler/export/text.hpp"

namespace ldb::cli {

command_error system_failure(const std::string& what, int error_number) {
  return command_error{what + ": " + std::generic_category().message(error_number)};
}

owned_descriptor::~owned_descriptor() {
  if (number_ >= 0) ::close(number_);
}

void write_all(int descriptor, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      // The report at exit inherits the server's standard error, which may be non-blocking.
      pollfd writable{descriptor, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      throw system_failure("cannot write " + name, errno);
    }
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  const owned_descriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
  if (const int error = errno; file.get() < 0) throw system_failure("cannot write " + path, error);
  write_all(file.get(), bytes, path);
}

void print(std::string_view text) { write_all(STDOUT_FILENO, text, "the standard output"); }

bool is_terminal(int descriptor) {
  const char* const kind = std::getenv("TERM");
  return ::isatty(descriptor) == 1 && (kind == nullptr || std::string_view{kind} != "dumb");
}

bool wants_colour(int descriptor) {
  const char* const refusal = std::getenv("NO_COLOR");
  return is_terminal(descriptor) && (refusal == nullptr || *refusal == '\0');
}

void complain(std::string_view message) {
  std::fprintf(stderr, "ldbprof: %s\n", exporting::printable(message).c_str());
}

}  // namespace ldb::cli
