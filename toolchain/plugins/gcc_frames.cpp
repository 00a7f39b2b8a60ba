// Makes the frames that GCC compiles time themselves. It runs after all inlining, so an inlined function costs nothing.
#include "toolchain/plugins/x86_64/frame_sequences.hpp"

// It must come last.
#include "toolchain/plugins/gcc.hpp"

namespace ldb::plugins {
namespace {

// Each function carries the level that its file was compiled at, so that LTO keeps it. No source can spell this name.
constexpr const char* level_attribute = "ldb frames";
constexpr const char* coroutine_attribute = "ldb coroutine";  // LTO forgets that too

std::string own_level;
bool has_stamps = false;
bool has_records = false;

void note_level_on_functions(void*, void*) {
  tree value = build_tree_list(NULL_TREE, build_string(static_cast<unsigned>(own_level.size() + 1), own_level.c_str()));
  cgraph_node* node = nullptr;
  FOR_EACH_DEFINED_FUNCTION(node) {
    tree& attributes = DECL_ATTRIBUTES(node->decl);
    if (lookup_attribute(level_attribute, attributes) == NULL_TREE)
      attributes = tree_cons(get_identifier(level_attribute), value, attributes);
    if (const function* const body = DECL_STRUCT_FUNCTION(node->decl); body != nullptr && body->coroutine_component)
      attributes = tree_cons(get_identifier(coroutine_attribute), NULL_TREE, attributes);
  }
}

frame_level level_of(function* compiled) {
  tree attributes = DECL_ATTRIBUTES(compiled->decl);
  if (TARGET_RED_ZONE || compiled->machine->func_type != TYPE_NORMAL ||
      lookup_attribute("no_instrument_function", attributes) != NULL_TREE ||
      lookup_attribute("naked", attributes) != NULL_TREE ||
      lookup_attribute("no_profile_instrument_function", attributes) != NULL_TREE)
    return frame_level::off;
  tree noted = lookup_attribute(level_attribute, attributes);
  return frame_level_named(noted != NULL_TREE ? TREE_STRING_POINTER(TREE_VALUE(TREE_VALUE(noted))) : own_level.c_str());
}

std::string in_att_syntax(const std::string& text) {
  return ASSEMBLER_DIALECT == ASM_INTEL ? ".att_syntax noprefix\n\t" + text + "\n\t.intel_syntax noprefix\n" : text;
}

tree operand(const std::string& constraint, tree value) {
  return build_tree_list(
      build_tree_list(NULL_TREE, build_string(static_cast<unsigned>(constraint.size() + 1), constraint.c_str())),
      value);
}

// Gives its first output.
tree add_assembly(gimple_seq& statements, const sequence& wanted, std::initializer_list<tree> values = {}) {
  constexpr std::array<const char*, 4> constraints{"=&r", "=@ccb", "=D", "=S"};
  vec<tree, va_gc>* outputs = nullptr;
  vec<tree, va_gc>* inputs = nullptr;
  for (const sequence::output each : wanted.outputs) {
    tree type = each == sequence::output::is_below ? boolean_type_node : long_unsigned_type_node;
    vec_safe_push(outputs, operand(constraints[static_cast<std::size_t>(each)], make_ssa_name(type)));
  }
  const bool are_tied = wanted.outputs.front() == sequence::output::first_argument;
  for (tree each : values)
    vec_safe_push(inputs, operand(are_tied ? std::to_string(vec_safe_length(inputs)) : "r", each));

  const std::string text = wanted.text_for([](int number) { return "%" + std::to_string(number); }, "%%");
  gasm* const statement =
      gimple_build_asm_vec(ggc_strdup(in_att_syntax(text).c_str()), inputs, outputs, nullptr, nullptr);
  gimple_asm_set_volatile(statement, true);
  for (tree each : *outputs) SSA_NAME_DEF_STMT(TREE_VALUE(each)) = statement;
  gimple_seq_add_stmt(&statements, statement);
  return TREE_VALUE((*outputs)[0]);
}

class frame_timing {
 public:
  frame_timing(function* compiled, frame_level level) : compiled_{compiled} {
    basic_block block = nullptr;
    FOR_EACH_BB_FN(block, compiled) {
      for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) classify(gsi_stmt(at));
    }
    // Without a loop or a call it cannot be slow.
    if (calls_.empty() && !mark_dfs_back_edges()) return;
    if (level == frame_level::scan) add_record();

    // Its frame must be there when the callee returns. But coroutines hand over to each other without end.
    const bool is_coroutine = lookup_attribute(coroutine_attribute, DECL_ATTRIBUTES(compiled->decl)) != NULL_TREE;
    for (gcall* const call : calls_) {
      if (gimple_call_tail_p(call) && (is_coroutine || gimple_call_must_tail_p(call))) {
        exits_.push_back(call);
      } else {
        gimple_call_set_tail(call, false);
      }
    }
    if (exits_.empty() && record_ == NULL_TREE) return;

    free_dominance_info(CDI_DOMINATORS);
    add_entry();
    for (gimple* const each : exits_) add_exit_before(each);
    if (record_ != NULL_TREE) add_healing();
    mark_virtual_operands_for_renaming(compiled);
    has_stamps = true;
  }

 private:
  void classify(gimple* statement) {
    if (gimple_code(statement) == GIMPLE_RETURN || gimple_call_builtin_p(statement, BUILT_IN_UNWIND_RESUME))
      return exits_.push_back(statement);
    gcall* const call = dyn_cast<gcall*>(statement);
    if (call == nullptr) return;
    if ((gimple_call_flags(call) & ECF_RETURNS_TWICE) != 0) returning_twice_.push_back(call);
    if (gimple_call_tail_p(call) || (!gimple_inexpensive_call_p(call) && !gimple_call_noreturn_p(call)))
      calls_.push_back(call);
  }

  void add_record() {
    tree type = build_array_type_nelts(long_unsigned_type_node, LDB_RECORD_BYTES / sizeof(std::uint64_t));
    record_ = create_tmp_var(type, "ldb_record");
    TREE_ADDRESSABLE(record_) = 1;
    has_records = true;
  }

  tree record_address() const { return build_fold_addr_expr(record_); }

  void add_entry() {
    gimple_seq added = nullptr;
    generation_ = add_assembly(added, sequences_.stamp());
    if (record_ != NULL_TREE) add_assembly(added, sequences_.link_record(), {record_address(), generation_});
    gimple_seq_set_location(added, DECL_SOURCE_LOCATION(compiled_->decl));
    gsi_insert_seq_on_edge_immediate(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(compiled_)), added);
  }

  // A branch of the compiler's own, so that the rare side is laid out apart, inside the function's unwinding rules.
  void add_exit_before(gimple* exit) {
    gimple_seq check = nullptr;
    if (record_ != NULL_TREE) add_assembly(check, sequences_.unlink_record(), {record_address()});
    tree outlived = add_assembly(check, sequences_.outlived(), {generation_});
    gimple_seq_set_location(check, compiled_->function_end_locus);
    gimple_stmt_iterator at = gsi_for_stmt(exit);
    gsi_insert_seq_before(&at, check, GSI_SAME_STMT);

    gcond* const branch = gimple_build_cond(NE_EXPR, outlived, boolean_false_node, NULL_TREE, NULL_TREE);
    gimple_set_location(branch, compiled_->function_end_locus);
    basic_block rare =
        insert_cond_bb(gimple_bb(exit), SSA_NAME_DEF_STMT(outlived), branch, profile_probability::very_unlikely());

    gimple_seq logging = nullptr;
    gcall* const asking =
        gimple_build_call(builtin_decl_explicit(BUILT_IN_FRAME_ADDRESS), 1, build_zero_cst(unsigned_type_node));
    gimple_call_set_lhs(asking, make_ssa_name(ptr_type_node));
    gimple_seq_add_stmt(&logging, asking);
    tree frame = gimple_convert(&logging, long_unsigned_type_node, gimple_call_lhs(asking));
    add_assembly(logging, sequences_.log_call(), {generation_, frame});
    gimple_seq_set_location(logging, compiled_->function_end_locus);
    at = gsi_start_bb(rare);
    gsi_insert_seq_after(&at, logging, GSI_NEW_STMT);
  }

  // The frames that an exception or a longjmp skipped have left the head pointing at their records.
  void add_healing() {
    const auto healing = [&] {
      gimple_seq added = nullptr;
      add_assembly(added, sequences_.heal_head(), {record_address()});
      return added;
    };
    eh_landing_pad pad = nullptr;
    for (unsigned index = 1; vec_safe_iterate(compiled_->eh->lp_array, index, &pad); ++index) {
      if (pad == nullptr || pad->post_landing_pad == NULL_TREE) continue;
      if (basic_block block = label_to_block(compiled_, pad->post_landing_pad)) {
        gimple_stmt_iterator at = gsi_after_labels(block);
        gsi_insert_seq_before(&at, healing(), GSI_SAME_STMT);
      }
    }
    for (gcall* const call : returning_twice_) {
      if (gimple_stmt_iterator at = gsi_for_stmt(call); !stmt_ends_bb_p(call)) {
        gsi_insert_seq_after(&at, healing(), GSI_SAME_STMT);
      } else if (edge onward = find_fallthru_edge(gimple_bb(call)->succs)) {
        gsi_insert_seq_on_edge_immediate(onward, healing());
      }
    }
  }

  function* const compiled_;
  const frame_sequences sequences_{flag_shlib != 0};
  std::vector<gcall*> calls_;
  std::vector<gcall*> returning_twice_;
  std::vector<gimple*> exits_;
  tree generation_ = NULL_TREE;
  tree record_ = NULL_TREE;
};

const pass_data timing_data{
    GIMPLE_PASS, "ldb_frames", OPTGROUP_NONE, TV_NONE, PROP_ssa | PROP_cfg, 0, 0, 0, TODO_update_ssa_only_virtuals};

class timing_pass : public gimple_opt_pass {
 public:
  explicit timing_pass(gcc::context* compiler) : gimple_opt_pass{timing_data, compiler} {}

  unsigned execute(function* compiled) override {
    if (const frame_level level = level_of(compiled); level != frame_level::off)
      const frame_timing added{compiled, level};
    return 0;
  }
};

void define_variables(void*, void*) {
  if (has_stamps) fputs(in_att_syntax(frame_definitions(has_records)).c_str(), asm_out_file);
}

}  // namespace

void time_frames(const char* plugin_name, const char* level) {
  own_level = level;
  register_pass_info pass{new timing_pass{g}, "optimized", 1, PASS_POS_INSERT_AFTER};
  register_callback(plugin_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
  register_callback(plugin_name, PLUGIN_ALL_IPA_PASSES_START, note_level_on_functions, nullptr);
  register_callback(plugin_name, PLUGIN_FINISH_UNIT, define_variables, nullptr);
}

}  // namespace ldb::plugins
