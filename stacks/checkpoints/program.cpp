#include "stacks/checkpoints/program.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "stacks/checkpoints/known_callees.hpp"
#include "stacks/checkpoints/x86_64/branches.hpp"

namespace ldb::checkpoints {
namespace {

using detail::frame_note;

// Each entry is a function's address, and its frame's size as a LEB128 number.
std::unordered_map<address, std::uint64_t> listed_frame_sizes(const image& file) {
  std::unordered_map<address, std::uint64_t> sizes;
  for (const section& each : file.sections()) {
    if (each.name != ".stack_sizes") continue;
    for (std::size_t offset = 0; offset + sizeof(address) < each.bytes.size();) {
      address start = 0;
      std::memcpy(&start, &each.bytes[offset], sizeof start);
      offset += sizeof start;
      std::uint64_t size = 0;
      for (unsigned shift = 0; offset < each.bytes.size() && shift < 64; shift += 7) {
        size |= std::uint64_t{each.bytes[offset] & 0x7fU} << shift;
        if ((each.bytes[offset++] & 0x80) == 0) break;
      }
      sizes[start] = std::max(sizes[start], size);
    }
  }
  return sizes;
}

class reader {
 public:
  explicit reader(const image& file) : file_{file} {}

  program read() && {
    find_functions();
    for (const symbol& exported : file_.dynamic_symbols())
      if (exported.is_defined) mark_as_entry(exported.start);
    for (const section& each : file_.sections())
      if (each.is_loaded && each.name != ".eh_frame" && each.name != ".gcc_except_table") read_relocations(each);
    if (!found_.functions.empty() && relocated_.empty())
      throw unusable_program{"the linker kept no relocations, though --emit-relocs asked it to. Use ld.bfd or lld"};
    for (function_index index = 0; index < found_.functions.size(); ++index) finish(index);
    require_no_context_as_jump();
    return std::move(found_);
  }

 private:
  // Without makecontext, the only place to go is back to a getcontext, which would leave its chunks behind.
  void require_no_context_as_jump() const {
    const auto imports = [&](std::string_view name) {
      return std::ranges::count(file_.dynamic_symbols(), name, &symbol::name) > 0;
    };
    if (imports("getcontext") && imports("swapcontext") && !imports("makecontext"))
      throw unusable_program{"it goes back to a getcontext() by swapcontext(). Use setjmp() and longjmp()"};
  }

  void find_functions() {
    std::vector<const symbol*> candidates;
    for (const symbol& each : file_.symbols())
      if (each.is_function && each.is_defined && each.size > sizeof(detail::sled)) candidates.push_back(&each);
    std::ranges::sort(candidates, {}, [](const symbol* each) {
      return std::tuple{each->start, ~each->size, each->name.size(), each->name};
    });

    const auto listed = listed_frame_sizes(file_);
    for (const symbol* const each : candidates) {
      if (!found_.functions.empty() && each->start < found_.functions.back().end) continue;  // another name for it
      const section* const holder = file_.section_at(each->start);
      if (holder == nullptr || !holder->is_code) continue;
      const bool is_prefixed = file_.has(each->start, detail::debugger_prefix);
      const address sled = each->start + (is_prefixed ? detail::debugger_prefix.size() : 0);
      if (sled + sizeof(detail::sled) > each->start + each->size) continue;
      std::optional<frame_note> note = detail::from_sled(file_.read<detail::sled>(sled));
      if (!note) continue;
      if (note->version != LDB_LAYOUT_VERSION)
        throw unusable_program{"another version of ldb-c++ compiled " + std::string{each->name} + ". Rebuild it"};
      if ((note->flags & frame_note::size_is_listed) != 0) {
        const auto size = listed.find(each->start);
        if (size == listed.end()) continue;
        note->frame = detail::saturated(note->frame + std::min<std::uint64_t>(size->second, UINT32_MAX));
      }
      by_entry_.emplace(each->start, static_cast<function_index>(found_.functions.size()));
      found_.functions.push_back({each->start, each->start + each->size, sled, *note});
      found_.graph.push_back({.name = each->name,
                              .frame_bytes = note->frame,
                              .calls_alloca = (note->flags & frame_note::calls_alloca) != 0,
                              .calls_in_loop = (note->flags & frame_note::calls_in_loop) != 0});
    }
  }

  std::optional<function_index> function_starting_at(address where) const {
    const auto found = by_entry_.find(where);
    return found != by_entry_.end() ? std::optional{found->second} : std::nullopt;
  }

  std::optional<function_index> function_around(address where) const {
    const auto after = std::ranges::upper_bound(found_.functions, where, {}, &compiled_function::entry);
    if (after == found_.functions.begin() || where >= std::prev(after)->end) return std::nullopt;
    return static_cast<function_index>(after - found_.functions.begin() - 1);
  }

  // To miss one is safe: a call through a pointer treats a function without a check as foreign.
  void mark_as_entry(address where) {
    if (const auto index = function_starting_at(where)) found_.graph[*index].is_entry = true;
  }

  void read_relocations(const section& relocated) {
    for (const relocation& entry : file_.relocations_in(relocated)) {
      const auto caller = relocated.is_code ? function_around(entry.place) : std::nullopt;
      if (const auto found = caller ? branch_at(file_, entry) : std::nullopt) {
        relocated_.insert(found->operand);
        add_branch(*caller, *found, entry.target->name);
      } else {
        for (const address meant : addresses_meant_by(entry)) mark_as_entry(meant);
      }
    }
  }

  void add_branch(function_index caller, const branch& found, std::string_view name) {
    using enum departure::kind;
    const auto departs = [&](departure::kind how, address target) {
      found_.departures.push_back({caller, found.operand, !found.is_call, how, target});
      found_.graph[caller].calls_foreign |= how == to_address || how == to_slot;
      found_.graph[caller].may_park |= how == through_register || how == through_memory;
    };

    if (const auto callee = found.is_through_memory ? std::nullopt : function_starting_at(found.target)) {
      found_.graph[caller].calls.push_back({*callee, !found.is_call});
    } else if (const auto number = register_of_thunk(name)) {
      const bool stays = !found.is_call && file_.has(found.operand + sizeof(std::int32_t), detail::local_jump_tag);
      departs(stays ? within_function : through_register, *number);
    } else if (function_around(found.target) == caller || is_dealt_with(caller, found, name)) {
      return;
    } else if (found.is_through_memory) {
      departs(through_memory, found.target);
    } else if (const auto slot = slot_of_linkage_entry(file_, found.target)) {
      departs(to_slot, *slot);
    } else {
      departs(to_address, found.target);
    }
  }

  bool is_dealt_with(function_index caller, const branch& found, std::string_view name) {
    using enum known_callee::treatment;
    const known_callee* const known = find_known_callee(name);
    if (known == nullptr || (known->how == in_place_shared && !is_in_linkage_table(file_, found.target))) return false;
    function& node = found_.graph[caller];
    if (known->how == refused)
      throw unusable_program{std::string{node.name} + " calls " + std::string{name} +
                             "(). Use longjmp() to go back, and swapcontext() for coroutines"};
    if (known->how == leaves_for_another_stack) {
      if (found.is_through_memory) return false;
      found_.departures.push_back(
          {caller, found.operand, !found.is_call, departure::kind::to_another_stack, found.target});
      return node.may_park = true;
    }
    node.may_park |= known->how == switches;
    if (known->how == is_vfork)
      found_.departures.push_back({caller, found.operand, !found.is_call, departure::kind::to_vfork});

    // It may use the slack, for it links nothing.
    const std::uint64_t beyond_slack = known->bytes - std::min<std::uint32_t>(known->bytes, LDB_SLACK_BYTES);
    node.frame_bytes = std::max(node.frame_bytes, found_.functions[caller].note.frame + beyond_slack);
    return true;
  }

  // The assembler leaves no relocation for a call within a section, as when a function calls itself.
  void finish(function_index index) {
    std::vector<call>& calls = found_.graph[index].calls;
    for (const branch& maybe : possible_branches(file_, found_.functions[index].entry, found_.functions[index].end))
      if (const auto callee = function_starting_at(maybe.target); callee && !relocated_.contains(maybe.operand))
        calls.push_back({*callee, !maybe.is_call});

    // Of several calls to one function, keep one that is no tail call.
    std::ranges::sort(calls, {}, [](const call& each) { return std::pair{each.callee, each.is_tail}; });
    calls.erase(std::ranges::unique(calls, {}, &call::callee).begin(), calls.end());
  }

  const image& file_;
  program found_;
  std::unordered_map<address, function_index> by_entry_;
  std::unordered_set<address> relocated_;  // the operands of the branches that were found
};

}  // namespace

program read_program(const image& file) { return reader{file}.read(); }

}  // namespace ldb::checkpoints
