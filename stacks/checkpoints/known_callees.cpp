#include "stacks/checkpoints/known_callees.hpp"

#include <algorithm>
#include <initializer_list>
#include <ranges>
#include <unordered_map>

namespace ldb::checkpoints {
namespace {

using table = std::unordered_map<std::string_view, known_callee>;

table make_table() {
  using enum known_callee::treatment;
  table known;
  const auto add = [&](known_callee callee, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) known.emplace(name, callee);
  };

  // ldb's assembly.
  add({in_place, 32}, {"ldb_shelves", "ldb_rewind", "ldb_make_room", "ldb_set_current", "ldb_call_unlinked"});
  add({switches, 112}, {"ldb_switch"});

  // These remember their caller's stack pointer, so they cannot run on a chunk that is then given back.
  add({in_place, 768}, {"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext"});
  add({is_vfork, 32}, {"vfork", "__vfork"});

  add({leaves_for_another_stack}, {"swapcontext", "jump_fcontext", "ontop_fcontext"});

  // Whether it leaves the frames under it for good cannot be told.
  add({refused}, {"setcontext"});

  // Leaves that glibc writes in assembly, with no frame. A link would cost more than they do.
  add({in_place_shared, 64}, {"memcpy", "memmove", "memset", "memcmp", "bcmp", "__memcmpeq", "memchr", "strlen",
                              "strcmp", "strncmp", "strchr", "__errno_location"});

  // libstdc++'s leaves under std::map and std::set, with room for the frames of an unoptimised build.
  add({in_place_shared, 256},
      {"_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base", "_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base",
       "_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base", "_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base",
       "_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_",
       "_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_"});
  return known;
}

}  // namespace

const known_callee* find_known_callee(std::string_view name) {
  static const table known = make_table();
  // Each call in the program comes here, and hashing a name costs its length.
  static const std::size_t longest = std::ranges::max(known | std::views::keys, {}, &std::string_view::size).size();
  if (name.size() > longest) return nullptr;
  const auto found = known.find(name);
  return found != known.end() ? &found->second : nullptr;
}

}  // namespace ldb::checkpoints
