#include "runtime/fs/medium.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "runtime/fs/slow_calls.hpp"

namespace ldb::detail {
namespace {

constexpr auto remote_file_systems = std::to_array<std::uint32_t>({
    NFS_SUPER_MAGIC, V9FS_MAGIC, AFS_FS_MAGIC,
    0x65735546,  // FUSE; older headers lack the names of these
    0x00c36400,  // Ceph
    0xff534d42,  // CIFS
    0xfe534d42,  // SMB 2
    0x0bd00bd0,  // Lustre
});

// The answers of fstatfs(), which may itself ask a server: the device's minor number above the medium. A number that is
// reused after an unmount makes a call wait in the wrong place, but never changes its result.
constexpr int medium_bits = 8;
std::array<atomic<std::uint32_t>, 64> known_media{};

medium medium_of_file_system(descriptor& opened, std::uint32_t device) noexcept {
  atomic<std::uint32_t>& known = known_media[device % known_media.size()];
  if (const std::uint32_t seen = known.load(relaxed); seen >> medium_bits == device)
    return static_cast<medium>(static_cast<std::uint8_t>(seen));

  struct statfs system{};
  if (call_on_pool(opened, forever, [&] { return status_of_call(fstatfs(opened.number(), &system)); }) < 0)
    return medium::remote;
  const auto type = static_cast<std::uint32_t>(system.f_type);
  medium found = type == OVERLAYFS_SUPER_MAGIC ? medium::overlay : medium::disk;
  if (std::ranges::count(remote_file_systems, type) != 0) found = medium::remote;
  known.store(device << medium_bits | static_cast<std::uint32_t>(found), relaxed);
  return found;
}

}  // namespace

medium find_medium(descriptor& opened, int flags) noexcept {
  struct statx found{};
  if (statx(opened.number(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &found) != 0) return medium::remote;
  if (S_ISFIFO(found.stx_mode) || S_ISCHR(found.stx_mode)) return medium::stream;
  if ((flags & O_DIRECT) != 0) return medium::uncached;
  if (found.stx_dev_major != 0 || S_ISBLK(found.stx_mode)) return medium::disk;
  if (fcntl(opened.number(), F_GET_SEALS) >= 0) return medium::memory;  // only files in memory have seals
  return medium_of_file_system(opened, found.stx_dev_minor);
}

}  // namespace ldb::detail
