// What ldb-c++ loads into g++ and gcc.
#include "toolchain/plugins/gcc.hpp"

// clang-format off
#include <plugin-version.h>
// clang-format on

int plugin_is_GPL_compatible;  // GCC loads no plugin without it

int plugin_init(plugin_name_args* plugin, plugin_gcc_version* version) {
  if (!plugin_default_version_check(version, &gcc_version)) {
    error("ldb was built for another GCC, version %s. Build ldb again with this one, or pass %<--ldb-stacks=guarded%>",
          gcc_version.basever);
    return 1;
  }
  for (const plugin_argument& each : std::span{plugin->argv, static_cast<std::size_t>(plugin->argc)}) {
    const std::string_view key = each.key;
    if (key == "linked") ldb::plugins::prepare_for_linked_stacks(plugin->base_name);
    if (key == "frames" && each.value != nullptr) ldb::plugins::time_frames(plugin->base_name, each.value);
  }
  return 0;
}
