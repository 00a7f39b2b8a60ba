#include "runtime/profiling/dumps.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ldb/profiler.hpp>
#include <utility>

#include "base/check.hpp"
#include "base/service_thread.hpp"
#include "runtime/profiling/ldbprof.hpp"
#include "runtime/profiling/trace_paths.hpp"

namespace ldb::detail {
namespace {

constexpr std::int64_t time_for_each_turn = second;
constexpr std::int64_t turns_at_once = 10;

std::error_code as_error(int number) { return {number, std::generic_category()}; }

int write_pieces(const unique_fd& file, const encoded_dump& whole) {
  for (const shared_bytes& piece : whole.pieces)
    if (const int error = write_fully(file.get(), *piece)) return error;
  return 0;
}

// Beside `path`, and hidden. Gives zero, or the errno value.
int write_draft(const std::filesystem::path& path, const encoded_dump& whole, std::filesystem::path& draft) {
  static atomic<std::uint64_t> drafts{0};
  draft = path.parent_path() /
          (".ldb-dump-" + std::to_string(getpid()) + "-" + std::to_string(drafts.fetch_add(1, relaxed)));
  unlink(draft.c_str());  // an earlier process with this id may have died while it wrote
  const unique_fd file{open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  if (!file) return errno;
  const int error = write_pieces(file, whole);
  if (error != 0) unlink(draft.c_str());
  return error;
}

// Not every file system can refuse to replace.
int rename_unless_taken(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return 0;
  if (errno != EINVAL && errno != ENOSYS) return errno;
  if (access(to.c_str(), F_OK) == 0) return EEXIST;
  return rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

std::string milliseconds_text(std::uint64_t nanoseconds) {
  const std::uint64_t tenths = (nanoseconds + 50'000) / 100'000;
  return tenths == 0 ? std::to_string(nanoseconds / 1000) + " us"
                     : std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + " ms";
}

}  // namespace

dump_saver::dump_saver(std::filesystem::path base, std::size_t most_bytes)
    : base_{std::move(base)}, most_bytes_{most_bytes}, thread_{start_service_thread("ldb-dumps", [this] { run(); })} {}

void dump_saver::save_later(flight_dump taken) {
  const std::lock_guard lock{mutex_};
  if (!waiting_ || taken.slowest_ns > waiting_->slowest_ns) waiting_ = std::move(taken);
  changed_.notify_one();
}

void dump_saver::finish() {
  std::unique_lock lock{mutex_};
  is_finishing_ = true;
  std::thread running = std::move(thread_);
  lock.unlock();
  changed_.notify_one();
  if (running.joinable()) running.join();
}

void dump_saver::run() noexcept {
  for (std::unique_lock lock{mutex_};; lock.lock()) {
    changed_.wait(lock, [&] { return waiting_ || is_finishing_; });
    if (!waiting_) return;
    flight_dump taken = *std::exchange(waiting_, std::nullopt);
    lock.unlock();
    try {
      save_and_tell(std::move(taken));
    } catch (const std::bad_alloc&) {
      warn("out of memory for a dump. The flight recording goes on");
    }
  }
}

void dump_saver::save_and_tell(flight_dump taken) {
  const std::string start = "a request took " + milliseconds_text(taken.slowest_ns);
  const result<std::string> path = save_numbered(encode(std::move(taken)));
  if (path) return warn(start + ". To see why, run: ldbprof report " + as_shell_word(shown_path(*path)));
  warn(start + ", but no dump could be written beside " + in_quotes(shown_path(base_)) + ": " + path.error().message() +
       ". The flight recording goes on");
}

bool dump_saver::take_turn() {
  const std::lock_guard lock{mutex_};
  const instant now = monotonic_now();
  const instant used_until = std::max(turns_used_until_, now) + time_for_each_turn;
  if (used_until > now + turns_at_once * time_for_each_turn) return false;
  turns_used_until_ = used_until;
  return true;
}

result<std::string> dump_saver::save(const encoded_dump& whole, const std::filesystem::path& path) {
  if (path.empty()) return save_numbered(whole);
  // A pipe or a device must stay one, and so must a link.
  if (struct stat status{}; lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const unique_fd file{open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    const int error = file ? write_pieces(file, whole) : errno;
    return error == 0 ? result<std::string>{path.string()} : as_error(error);
  }
  std::filesystem::path draft;
  if (const int error = write_draft(path, whole, draft)) return as_error(error);
  if (rename(draft.c_str(), path.c_str()) == 0) return path.string();
  const int error = errno;
  unlink(draft.c_str());
  return as_error(error);
}

result<std::string> dump_saver::save_numbered(const encoded_dump& whole) {
  if (whole.bytes > most_bytes_) return profiler::errc::dump_too_large;
  const std::lock_guard lock{files_mutex_};
  make_room(whole.bytes);
  std::filesystem::path draft;
  if (const int error = write_draft(base_, whole, draft)) return as_error(error);
  struct stat status{};
  stat(draft.c_str(), &status);

  std::filesystem::path path;
  int error = EEXIST;
  while (error == EEXIST) error = rename_unless_taken(draft, path = numbered_path(base_, ++last_number_));
  if (error != 0) {
    unlink(draft.c_str());
    return as_error(error);
  }
  saved_.push_back({path, whole.bytes, status.st_ino});
  saved_bytes_ += whole.bytes;
  return path.string();
}

void dump_saver::make_room(std::size_t bytes) {
  std::erase_if(saved_, [&](const saved_file& each) {
    struct stat status{};
    const bool is_ours = lstat(each.path.c_str(), &status) == 0 && status.st_ino == each.inode &&
                         static_cast<std::size_t>(status.st_size) == each.bytes;
    if (!is_ours) saved_bytes_ -= each.bytes;
    return !is_ours;
  });
  for (; saved_bytes_ + bytes > most_bytes_; saved_.pop_front()) {
    if (!std::exchange(has_deleted_, true))
      warn("the dumps have reached LDB_DUMP_LIMIT, so from " + in_quotes(shown_path(saved_.front().path)) +
           " on, the oldest make room for new ones. To keep one, rename it");
    unlink(saved_.front().path.c_str());
    saved_bytes_ -= saved_.front().bytes;
  }
}

}  // namespace ldb::detail
