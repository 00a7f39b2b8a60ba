// Prepares each function that GCC compiles for linked stacks. It acts just before and during code generation, and so
// under LTO at link time, when no more can be inlined. A function that it leaves alone is foreign, which is always
// safe.
#include "stacks/x86_64/sled.hpp"
#include "toolchain/plugins/x86_64/assembly.hpp"

// It must come last.
#include "toolchain/plugins/gcc.hpp"

namespace ldb::plugins {
namespace {

using detail::frame_note;
using detail::saturated;

tree prepared_function = NULL_TREE;  // the one that is being compiled, if it is to have a sled
bool prepared_calls_in_loop = false;
bool has_any_sled = false;

bool can_have_sled(function* compiled) {
  for (const char* const attribute : {"naked", "no_split_stack", "no_caller_saved_registers", "section"})
    if (lookup_attribute(attribute, DECL_ATTRIBUTES(compiled->decl)) != NULL_TREE ||
        lookup_attribute(attribute, TYPE_ATTRIBUTES(TREE_TYPE(compiled->decl))) != NULL_TREE)
      return false;
  const machine_function& machine = *compiled->machine;
  return machine.func_type == TYPE_NORMAL && machine.call_abi == SYSV_ABI &&
         machine.indirect_branch_type == indirect_branch_keep;
}

bool calls_in_loop(function* compiled) {
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, compiled) {
    if (bb_loop_depth(block) == 0) continue;
    for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at))
      if (gcall* const call = dyn_cast<gcall*>(gsi_stmt(at)); call != nullptr && !gimple_inexpensive_call_p(call))
        return true;
  }
  return false;
}

// Puts a call to the runtime before everything that moves the stack pointer by an unknown amount. A return needs none:
// such a function returns to __morestack.
class alloca_lowering {
 public:
  explicit alloca_lowering(function* compiled) {
    basic_block block = nullptr;
    FOR_EACH_BB_FN(block, compiled) {
      for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) classify(gsi_stmt(at));
    }
    if (allocas_.empty()) return;

    for (gimple* const each : allocas_) make_room_before(each);
    for (gimple* const each : restores_) rewind_before(each, gimple_call_arg(each, 0));
    mark_virtual_operands_for_renaming(compiled);
  }

 private:
  void classify(gimple* statement) {
    if (!is_gimple_call(statement)) return;
    tree callee = gimple_call_fndecl(statement);
    if (callee == NULL_TREE || !fndecl_built_in_p(callee, BUILT_IN_NORMAL)) return;
    const built_in_function code = DECL_FUNCTION_CODE(callee);
    if (ALLOCA_FUNCTION_CODE_P(code)) allocas_.push_back(statement);
    if (code == BUILT_IN_STACK_RESTORE) restores_.push_back(statement);
    if (code == BUILT_IN_LONGJMP || code == BUILT_IN_NONLOCAL_GOTO || code == BUILT_IN_APPLY)
      error_at(gimple_location(statement),
               "ldb: %qD cannot work on linked stacks. Do without it, or pass %<--ldb-stacks=guarded%>", callee);
    if (code == BUILT_IN_INIT_TRAMPOLINE)
      error_at(DECL_SOURCE_LOCATION(current_function_decl),
               "ldb: %qD takes the address of a nested function, which needs an executable stack, and no ldb thread "
               "has one. Move the function out, and pass it what it uses",
               current_function_decl);
  }

  static tree runtime_function(const char* name, tree type) {
    tree declared = build_fn_decl(name, type);
    DECL_VISIBILITY(declared) = VISIBILITY_HIDDEN;
    DECL_VISIBILITY_SPECIFIED(declared) = 1;
    return declared;
  }

  static tree add_call_for_pointer(gimple_seq& sequence, gcall* call) {
    tree result = make_ssa_name(ptr_type_node);
    gimple_call_set_lhs(call, result);
    gimple_seq_add_stmt(&sequence, call);
    return result;
  }

  static tree save_stack_pointer(gimple_seq& sequence) {
    return add_call_for_pointer(sequence, gimple_build_call(builtin_decl_explicit(BUILT_IN_STACK_SAVE), 0));
  }

  static void insert_before(gimple* statement, gimple_seq sequence) {
    gimple_seq_set_location(sequence, gimple_location(statement));
    gimple_stmt_iterator at = gsi_for_stmt(statement);
    gsi_insert_seq_before(&at, sequence, GSI_SAME_STMT);
  }

  static void make_room_before(gimple* call) {
    gimple_seq added = nullptr;
    const bool is_aligned = gimple_call_num_args(call) > 1;
    const std::uint64_t alignment = is_aligned ? tree_to_uhwi(gimple_call_arg(call, 1)) / BITS_PER_UNIT : 0;
    tree asked = gimple_convert(&added, size_type_node, gimple_call_arg(call, 0));
    tree padded = gimple_build(&added, PLUS_EXPR, size_type_node, asked, build_int_cstu(size_type_node, alignment));
    tree bytes = gimple_build(&added, MAX_EXPR, size_type_node, asked, padded);

    tree type = build_function_type_list(ptr_type_node, ptr_type_node, size_type_node, NULL_TREE);
    tree before = save_stack_pointer(added);
    tree roomy =
        add_call_for_pointer(added, gimple_build_call(runtime_function(make_room_name, type), 2, before, bytes));
    gimple_seq_add_stmt(&added, gimple_build_call(builtin_decl_explicit(BUILT_IN_STACK_RESTORE), 1, roomy));
    insert_before(call, added);
  }

  static void rewind_before(gimple* statement, tree stack_pointer) {
    gimple_seq added = nullptr;
    tree type = build_function_type_list(void_type_node, ptr_type_node, NULL_TREE);
    gimple_seq_add_stmt(&added, gimple_build_call(runtime_function(rewind_name, type), 1, stack_pointer));
    insert_before(statement, added);
  }

  std::vector<gimple*> allocas_;
  std::vector<gimple*> restores_;
};

const pass_data preparation_data{
    GIMPLE_PASS, "ldb_stacks", OPTGROUP_NONE, TV_NONE, PROP_ssa | PROP_cfg, 0, 0, 0, TODO_update_ssa_only_virtuals};

class preparation : public gimple_opt_pass {
 public:
  explicit preparation(gcc::context* compiler) : gimple_opt_pass{preparation_data, compiler} {}

  // These are set here, and not by flags, because a function may bring flags of its own, through a pragma or LTO.
  unsigned execute(function* compiled) override {
    prepared_function = can_have_sled(compiled) ? compiled->decl : NULL_TREE;
    if (prepared_function == NULL_TREE) return 0;
    compiled->machine->indirect_branch_type = indirect_branch_thunk_extern;
    flag_ipa_ra = 0;                        // the check changes r11
    flag_reorder_blocks_and_partition = 0;  // the sled speaks for one range of addresses
    flag_plt = 1;                           // setjmp must be called by name
    prepared_calls_in_loop = calls_in_loop(compiled);
    const alloca_lowering lowered{compiled};
    return 0;
  }
};

frame_note describe_frame() {
  std::uint64_t pushed = current_function_pushed_stack_size.to_constant();
  std::uint64_t outgoing = 0;
  std::uint64_t outgoing_variadic = 0;
  for (rtx_insn* instruction = get_insns(); instruction != nullptr; instruction = NEXT_INSN(instruction)) {
    if (!INSN_P(instruction)) continue;
    if (const_rtx note = find_reg_note(instruction, REG_ARGS_SIZE, NULL_RTX))
      pushed = std::max<std::uint64_t>(pushed, std::max<std::int64_t>(get_args_size(note).to_constant(), 0));
    const_rtx call = CALL_P(instruction) ? get_call_rtx_from(instruction) : NULL_RTX;
    if (call == NULL_RTX || !CONST_INT_P(XEXP(call, 1))) continue;
    const std::uint64_t bytes = UINTVAL(XEXP(call, 1));
    outgoing = std::max(outgoing, bytes);
    if (find_regno_fusage(instruction, USE, AX_REG)) outgoing_variadic = std::max(outgoing_variadic, bytes);
  }

  const std::uint64_t realigning = crtl->stack_realign_needed ? 2 * crtl->stack_alignment_needed / BITS_PER_UNIT : 0;
  const std::uint64_t red_zone = cfun->machine->frame.red_zone_size;
  return {.frame = saturated(current_function_static_stack_size + pushed + realigning + red_zone),
          .incoming = saturated(crtl->args.size.to_constant()),
          .outgoing = saturated(outgoing),
          .outgoing_variadic = saturated(outgoing_variadic),
          .flags = static_cast<std::uint8_t>((cfun->calls_alloca ? frame_note::calls_alloca : 0) |
                                             (cfun->stdarg ? frame_note::is_variadic : 0) |
                                             (prepared_calls_in_loop ? frame_note::calls_in_loop : 0))};
}

// The target's own hooks, which these wrap.
decltype(targetm.asm_out) target_output;

void begin_function(FILE* assembly) {
  if (current_function_decl == prepared_function) {
    if (crtl->has_bb_partition) error("ldb: GCC split %qD in two, which linked stacks forbid", current_function_decl);
    if (optimize == 0) fputs(debugger_prefix_text(detail::debugger_prefix, dwarf2out_do_cfi_asm()).c_str(), assembly);
    fputs(as_directive(detail::to_sled(describe_frame())).c_str(), assembly);
    has_any_sled = true;
  }
  target_output.function_prologue(assembly);
}

void after_instruction(FILE* assembly, rtx_insn* instruction, rtx* operands, int count) {
  if (target_output.final_postscan_insn != nullptr)
    target_output.final_postscan_insn(assembly, instruction, operands, count);
  if (current_function_decl == prepared_function && JUMP_P(instruction) &&
      (tablejump_p(instruction, nullptr, nullptr) || computed_jump_p(instruction)))
    fputs(as_directive(detail::local_jump_tag).c_str(), assembly);
}

// The thunk that adjusts `this` for a second base class becomes an ordinary function, so that it has a sled. A variadic
// one cannot.
bool writes_thunk_in_assembly(const_tree thunk, HOST_WIDE_INT delta, HOST_WIDE_INT offset, const_tree called) {
  return stdarg_p(TREE_TYPE(thunk)) && target_output.can_output_mi_thunk(thunk, delta, offset, called);
}

void end_unit(void*, void*) {
  if (has_any_sled) fputs(fallback_definitions().c_str(), asm_out_file);
}

}  // namespace

void prepare_for_linked_stacks(const char* plugin_name) {
  flag_stack_usage_info = true;
  flag_function_sections = 1;  // so that calls have relocations
  target_output = targetm.asm_out;
  targetm.asm_out.function_prologue = begin_function;
  targetm.asm_out.final_postscan_insn = after_instruction;
  targetm.asm_out.can_output_mi_thunk = writes_thunk_in_assembly;

  register_pass_info pass{new preparation{g}, "optimized", 1, PASS_POS_INSERT_AFTER};
  register_callback(plugin_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
  register_callback(plugin_name, PLUGIN_FINISH_UNIT, end_unit, nullptr);
}

}  // namespace ldb::plugins
