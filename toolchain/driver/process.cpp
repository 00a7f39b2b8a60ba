#include "toolchain/driver/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <sstream>

#include "base/check.hpp"
#include "base/file.hpp"
#include "toolchain/driver/failure.hpp"

namespace ldb::driver {
namespace {

constexpr std::size_t longest_command_bytes = 100'000;
constexpr int killed_status = 128;

pid_t start(words command, int output) {
  std::vector<char*> pointers;
  for (std::string& each : command) pointers.push_back(each.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (output >= 0) posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw failure{"cannot run " + command[0] + ": " + detail::error_text(error)};
  return child;
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR) throw failure{"cannot wait for a command: " + detail::error_text(errno)};
  return WIFEXITED(status) ? WEXITSTATUS(status) : killed_status + WTERMSIG(status);
}

}  // namespace

int run(const words& program, const words& arguments) {
  words command = program;
  const std::string joined = join_words(arguments);
  detail::unique_fd file;  // the child inherits it, and it vanishes however this ends
  if (joined.size() <= longest_command_bytes) {
    command.insert(command.end(), arguments.begin(), arguments.end());
  } else {
    file = detail::unique_fd{memfd_create("ldb-arguments", 0)};
    if (const int error = file ? detail::write_fully(file.get(), joined) : errno)
      throw failure{"cannot write a response file: " + detail::error_text(error)};
    command.push_back("@/proc/self/fd/" + std::to_string(file.get()));
  }
  return wait_for(start(command, -1));
}

std::string output_of(const words& command) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw failure{"cannot make a pipe: " + detail::error_text(errno)};
  const detail::unique_fd reading{ends[0]};
  const pid_t child = start(command, detail::unique_fd{ends[1]}.get());

  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(reading.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), static_cast<std::size_t>(count));
  wait_for(child);
  return text;
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const auto is_runnable = [](const std::filesystem::path& path) { return access(path.c_str(), X_OK) == 0; };
  if (name.find('/') != std::string::npos) return is_runnable(name) ? std::optional{name} : std::nullopt;
  const char* const search = std::getenv("PATH");
  std::istringstream folders{search != nullptr ? search : "/usr/bin:/bin"};
  for (std::string folder; std::getline(folders, folder, ':');)
    if (auto path = std::filesystem::path{folder} / name; is_runnable(path)) return path;
  return std::nullopt;
}

}  // namespace ldb::driver
