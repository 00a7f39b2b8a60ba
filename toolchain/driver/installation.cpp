#include "toolchain/driver/installation.hpp"

#include "toolchain/driver/failure.hpp"
#include "toolchain/driver_config.hpp"

namespace ldb::driver {

installation find_installation() {
  namespace fs = std::filesystem;
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  installation found;
  found.is_installed = !fs::exists(here / "driver_config.hpp");
  if (found.is_installed) {
    const fs::path libraries = (here / config::bindir_to_libdir).lexically_normal();
    found.include_folders = {(here / config::bindir_to_includedir).lexically_normal()};
    found.guarded_library = libraries / config::guarded_library;
    found.support_folder = libraries / "ldbrt";
    found.ldbprof = here / "ldbprof";
  } else {
    const fs::path source = config::source_folder;
    found.include_folders = {source / "base/include", source / "sched/include", source / "runtime/include"};
    found.guarded_library = here.parent_path() / "runtime" / config::guarded_library;
    found.support_folder = here;
    found.ldbprof = here.parent_path() / "profiler/cli/ldbprof";
  }
  if (found.is_installed && !fs::exists(found.guarded_library))
    throw failure{"cannot find " + found.guarded_library.string() + ". The driver looks for ldb beside itself, so " +
                  "move the whole prefix, or make a symbolic link to the driver in place of a copy"};

  found.linked_library = found.support_folder / config::linked_library;
  found.has_linked_library = config::has_linked_library;
  found.gcc_plugin_version = config::gcc_version;
  found.llvm_plugin_version = config::llvm_version;
  found.sanitizers = config::sanitizers;
  return found;
}

}  // namespace ldb::driver
