#include "runtime/profiling/trace_paths.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <system_error>

#include "base/check.hpp"
#include "profiler/recorder/loaded_modules.hpp"

namespace ldb::detail {

std::filesystem::path absolute_path(const std::filesystem::path& path) {
  std::error_code failed;
  const std::filesystem::path whole = std::filesystem::absolute(path, failed);
  return failed ? path : whole;
}

std::string shown_path(const std::filesystem::path& path) {
  std::error_code failed;
  const std::filesystem::path relative = path.lexically_relative(std::filesystem::current_path(failed));
  const bool is_plain = !relative.empty() && *relative.begin() != ".." && !relative.string().starts_with('-');
  return (is_plain ? relative : path).string();
}

std::filesystem::path trace_path(const std::string& chosen) {
  std::filesystem::path path = chosen;
  std::error_code ignored;
  if (path.empty() || std::filesystem::is_directory(path, ignored))
    path /= std::filesystem::path{executable_path()}.filename().string() + "." + std::to_string(getpid()) + ".ldb";
  return absolute_path(path);
}

std::filesystem::path numbered_path(std::filesystem::path path, std::uint64_t number) {
  return path.replace_extension(std::to_string(number) + path.extension().string());
}

unique_fd open_trace(std::filesystem::path& path) {
  for (bool is_second_choice = false;; is_second_choice = true) {
    unique_fd file{open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)};
    std::error_code ignored;
    if (!file || !std::filesystem::is_regular_file(path, ignored)) return file;
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK || is_second_choice)
      return ftruncate(file.get(), 0) == 0 ? std::move(file) : unique_fd{};
    const std::filesystem::path taken = std::exchange(path, numbered_path(path, static_cast<std::uint64_t>(getpid())));
    warn("another process records to " + in_quotes(shown_path(taken)) + ", so this one uses " +
         in_quotes(shown_path(path)));
  }
}

}  // namespace ldb::detail
