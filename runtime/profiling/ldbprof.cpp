#include "runtime/profiling/ldbprof.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/check.hpp"
#include "profiler/recorder/loaded_modules.hpp"

#ifdef LDB_LINKED_STACKS
// The runtime is part of the program then, so its own path says nothing. ldb-c++ writes here where ldbprof is.
extern "C" [[gnu::used, gnu::visibility("hidden")]] const volatile char ldb_path_of_ldbprof[PATH_MAX] = "ldbprof";
#endif

namespace ldb::detail {
namespace {

std::vector<std::string> places_to_look() {
  std::vector<std::string> places;
#ifdef LDB_LINKED_STACKS
  places.emplace_back(const_cast<const char*>(ldb_path_of_ldbprof));
#else
  loaded_modules modules;
  modules.refresh();
  if (const auto* const library = modules.containing(reinterpret_cast<std::uintptr_t>(&places_to_look))) {
    const std::filesystem::path folder = std::filesystem::path{library->info.path}.parent_path();
    places = {folder / "../profiler/cli/ldbprof", folder / LDBRT_LIBDIR_TO_BINDIR / "ldbprof"};
  }
#endif
  places.insert(places.end(), {LDBRT_BINDIR "/ldbprof", "ldbprof"});
  return places;
}

// Gives zero, or the errno value.
int start(pid_t& child, const std::string& program, std::vector<std::string>& arguments, int input, int output) {
  std::vector<char*> words{const_cast<char*>("ldbprof")};
  for (std::string& each : arguments) words.push_back(each.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (input >= 0) posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

ldbprof_outcome wait_for(pid_t child, const std::function<bool()>& gives_up) {
  int status = 0;  // stays so if the program ignores SIGCHLD, or reaps its children itself
  pid_t ended = 0;
  while (gives_up && (ended = waitpid(child, &status, WNOHANG)) == 0 && !gives_up())
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  if (gives_up && ended == 0) kill(child, SIGKILL);
  while (ended == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0 ? ldbprof_outcome::succeeded : ldbprof_outcome::failed;
}

}  // namespace

ldbprof_outcome run_ldbprof(const std::string& chosen, std::vector<std::string> arguments, int input, int output,
                            const std::function<bool()>& gives_up) {
  for (const std::string& program : chosen.empty() ? places_to_look() : std::vector{chosen}) {
    pid_t child = 0;
    const int error = start(child, program, arguments, input, output);
    if (error == 0) return wait_for(child, gives_up);
    if (!chosen.empty()) warn("cannot run LDB_PROF=" + in_quotes(chosen) + ": " + error_text(error));
  }
  return ldbprof_outcome::not_found;
}

std::string as_shell_word(std::string_view word) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_";
  if (word.find_first_not_of(plain) == std::string_view::npos) return std::string{word};
  const std::string escaped = in_quotes(word);
  std::string quoted = "$'";  // in which the shell undoes the same escapes
  for (const char letter : escaped.substr(1, escaped.size() - 2))
    quoted += letter == '\'' ? "\\'" : std::string{letter};
  return quoted + "'";
}

}  // namespace ldb::detail
