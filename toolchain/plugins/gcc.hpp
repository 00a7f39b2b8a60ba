// GCC's own headers. They work only in this order, and after the standard library's, some of whose names they poison.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// clang-format off
#include <gcc-plugin.h>
#include <backend.h>
#include <target.h>
#include <rtl.h>
#include <tree.h>
#include <gimple.h>
#include <tree-pass.h>
#include <memmodel.h>
#include <ssa.h>
#include <emit-rtl.h>
#include <diagnostic-core.h>
#include <stringpool.h>
#include <attribs.h>
#include <cfganal.h>
#include <cfgloop.h>
#include <except.h>
#include <cgraph.h>
#include <context.h>
#include <debug.h>
#include <fold-const.h>
#include <gimple-iterator.h>
#include <gimple-fold.h>
#include <output.h>
#include <tree-cfg.h>
#include <tree-into-ssa.h>
// clang-format on

namespace ldb::plugins {

// gcc_stacks.cpp
void prepare_for_linked_stacks(const char* plugin_name);

// gcc_frames.cpp
void time_frames(const char* plugin_name, const char* level);

}  // namespace ldb::plugins
