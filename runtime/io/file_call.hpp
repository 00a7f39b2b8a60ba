#pragma once

#include <linux/openat2.h>

#include <cstdint>

namespace ldb::detail {

// A system call that may wait for a disk, in a form that either a ring or a kernel thread can make.
struct file_call {
  enum class kind : std::uint8_t { open, read, write, sync };

  static constexpr std::int64_t at_position = -1;

  kind what;
  int number;              // for open, the folder
  void* bytes = nullptr;   // for open, the path
  std::uint32_t size = 0;  // of the bytes
  std::int64_t offset = at_position;
  open_how* how = nullptr;
};

}  // namespace ldb::detail
