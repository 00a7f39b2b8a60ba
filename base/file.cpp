#include "base/file.hpp"

#include <fcntl.h>

#include <cerrno>

namespace ldb::detail {

std::string read_small_file(const std::string& path) {
  std::string text;
  const unique_fd file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  char buffer[1024];
  for (ssize_t count = 0; file && (count = read(file.get(), buffer, sizeof buffer)) > 0;)
    text.append(buffer, static_cast<std::size_t>(count));
  return text;
}

int write_fully(int descriptor, std::string_view bytes) noexcept {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return 0;
}

}  // namespace ldb::detail
