#include "profiler/recorder/own_memory.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "base/file.hpp"

namespace ldb::detail {

// Not through the C library's wrappers: a sanitizer would check the bytes, and find a stack's red zones among them.
std::size_t read_own_memory(std::uintptr_t address, std::span<std::byte> into) noexcept {
  const iovec local{into.data(), into.size()};
  const iovec remote{reinterpret_cast<void*>(address), into.size()};
  long count = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1, &remote, 1, 0);
  if (count < 0 && errno != EFAULT) {  // a filter refuses it
    const unique_fd memory{open("/proc/self/mem", O_RDONLY | O_CLOEXEC)};
    count = syscall(SYS_pread64, memory.get(), into.data(), into.size(), address);
  }
  return count > 0 ? static_cast<std::size_t>(count) : 0;
}

}  // namespace ldb::detail
