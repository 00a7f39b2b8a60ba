#include "tests/runtime/files.hpp"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <filesystem>

namespace ldb::test {

scratch_folder::scratch_folder(const std::string& parent) : path_{parent + "/ldb-test-XXXXXX"} {
  if (mkdtemp(path_.data()) == nullptr) throw std::system_error{errno, std::system_category(), path_};
}

scratch_folder::~scratch_folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string scratch_folder::put(std::string_view name, std::string_view bytes) const {
  const std::string path = *this / name;
  const owned_descriptor made{open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)};
  EXPECT_EQ(write(made.get(), bytes.data(), bytes.size()), static_cast<ssize_t>(bytes.size()));
  return path;
}

bool evict(const fs::file& cached) {
  const int number = cached.native_handle();
  fdatasync(number);  // dirty pages stay
  posix_fadvise(number, 0, 0, POSIX_FADV_DONTNEED);
  void* const mapped = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, number, 0);
  unsigned char present = 1;
  mincore(mapped, 1, &present);
  munmap(mapped, 1);
  return (present & 1) == 0;
}

bool can_tell_cached(const fs::file& warm) {
  char byte = 0;
  const iovec into{&byte, 1};
  struct statfs system{};
  return preadv2(warm.native_handle(), &into, 1, 0, RWF_NOWAIT) == 1 ||
         (fstatfs(warm.native_handle(), &system) == 0 &&
          (system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC));
}

std::string read_whole(const fs::file& source) {
  std::string bytes(source.size().value() + 1, '\0');
  bytes.resize(source.read_at(bytes, 0).value());
  return bytes;
}

std::uint64_t switches_in(const std::function<void()>& body) {
  const pipe_ends silent = make_pipe();
  EXPECT_FAILS(io::wait(silent.reader.get(), io::readable, 100us), errc::timed_out);
  const std::uint64_t before = stats().switches;
  body();
  return stats().switches - before;
}

}  // namespace ldb::test
