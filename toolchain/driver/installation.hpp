// Where the rest of ldb is. It is found from the driver's own path, in the build folder or under any prefix.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ldb::driver {

struct installation {
  std::vector<std::filesystem::path> include_folders;
  std::filesystem::path guarded_library;
  std::filesystem::path linked_library;
  std::filesystem::path support_folder;  // with the plugins and the list of exports
  std::filesystem::path ldbprof;
  bool is_installed = false;

  // What it was built with. A version is the compiler's major one, and empty without that plugin.
  bool has_linked_library = false;
  std::string gcc_plugin_version;
  std::string llvm_plugin_version;
  std::string sanitizers;  // as for -fsanitize, or empty
};

// Throws failure.
installation find_installation();

}  // namespace ldb::driver
