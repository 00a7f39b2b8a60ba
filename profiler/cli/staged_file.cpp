#include "profiler/cli/staged_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace ldb::cli {
namespace {

mode_t mode_of_new_files() {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  return DEFFILEMODE & ~mask;
}

}  // namespace

staged_file::staged_file(const std::string& path) : name_{path == "-" ? "the standard output" : path} {
  if (path == "-") {
    adopt(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    return;
  }
  struct stat earlier{};
  const bool exists = ::stat(path.c_str(), &earlier) == 0;
  if (exists) {
    // Renaming would get past a file's lack of write permission, and opening it does not.
    adopt(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!S_ISREG(earlier.st_mode)) return;
  }
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) throw system_failure("cannot write " + name_, error.value());
  target_ = target;

  std::string draft = target.parent_path() / "ldbprof-partial-XXXXXX";
  adopt(::mkostemp(draft.data(), O_CLOEXEC));
  draft_ = std::move(draft);
  ::fchmod(file_->get(), exists ? earlier.st_mode & ACCESSPERMS : mode_of_new_files());
}

staged_file::~staged_file() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

bool staged_file::is_terminal() const { return ::isatty(file_->get()) == 1; }

void staged_file::commit() {
  if (draft_.empty()) return;
  if (std::rename(draft_.c_str(), target_.c_str()) != 0) {
    const int error = errno;
    throw system_failure("cannot write " + name_, error);
  }
  draft_.clear();
}

void staged_file::adopt(int descriptor) {
  if (const int error = errno; descriptor < 0) throw system_failure("cannot write " + name_, error);
  file_.emplace(descriptor);
}

}  // namespace ldb::cli
