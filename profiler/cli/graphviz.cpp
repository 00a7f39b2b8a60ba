// dot reads from one file in memory and writes to another. Pipes would need care against deadlock, and giving dot the
// user's file would leave a broken one behind when it fails.
#include "profiler/cli/graphviz.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "profiler/cli/output.hpp"

namespace ldb::cli {
namespace {

int memory_file() {
  const int descriptor = ::memfd_create("ldbprof", MFD_CLOEXEC);
  if (descriptor < 0) throw system_failure("cannot create a temporary file", errno);
  return descriptor;
}

std::string contents_of(int descriptor) {
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (const ssize_t count = ::pread(descriptor, buffer.data(), buffer.size(), static_cast<off_t>(bytes.size()))) {
    if (count < 0) throw system_failure("cannot read what dot drew", errno);
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

}  // namespace

std::string draw(std::string_view dot, const std::string& format, const std::string& purpose) {
  const owned_descriptor input{memory_file()};
  const owned_descriptor output{memory_file()};
  write_all(input.get(), dot, "a temporary file");
  ::lseek(input.get(), 0, SEEK_SET);

  // A server that ignores SIGCHLD passes that on, and then dot's status would be thrown away.
  std::signal(SIGCHLD, SIG_DFL);

  std::string program = "dot";
  std::string option = "-T" + format;
  const std::array<char*, 3> words{program.data(), option.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, program.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);

  const std::string failed = "cannot draw " + purpose + ": Graphviz's dot";
  if (error == ENOENT) throw command_error{failed + " is not on the PATH. Install graphviz, or write a .dot file"};
  if (error != 0) throw system_failure(failed + " does not start", error);

  int status = 0;
  while (::waitpid(child, &status, 0) < 0)
    if (errno != EINTR) throw system_failure(failed + " was lost", errno);
  if (WIFSIGNALED(status)) throw command_error{failed + " died of signal " + std::to_string(WTERMSIG(status))};
  if (WEXITSTATUS(status) != 0)
    throw command_error{failed + " exited with status " + std::to_string(WEXITSTATUS(status))};
  return contents_of(output.get());
}

}  // namespace ldb::cli
