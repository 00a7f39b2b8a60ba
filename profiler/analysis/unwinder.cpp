#include "profiler/analysis/unwinder.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "profiler/analysis/module_code.hpp"
#include "profiler/analysis/short_name.hpp"

namespace ldb::analysis {
namespace {

using trace::sample;
using word = std::optional<std::uint64_t>;
using register_file = std::array<word, sample::instruction_pointer + 1>;

constexpr std::size_t max_frames = 128;
constexpr std::array<unsigned, 6> callee_saved_registers{3, sample::frame_pointer, 12, 13, 14, 15};
constexpr std::uint64_t word_bytes = 8;
constexpr std::uint64_t record_bytes = 16;  // the caller's frame pointer and the return address, aligned to this
constexpr std::size_t longest_call_bytes = 7;

// With linked stacks, a call may go by way of a stub and of this function, whose frame is on the chunk before.
constexpr std::string_view chunk_linker = "__morestack";
constexpr std::string_view chunk_stubs = "ldb_stubs";

// Whether these bytes of x86-64 code end in a call through a register or through memory.
bool ends_in_indirect_call(std::string_view code) {
  for (std::size_t length = 2; length <= code.size(); ++length) {
    const std::string_view call = code.substr(code.size() - length);
    const auto operand = static_cast<unsigned char>(call[1]);
    if (call[0] != '\xff' || (operand >> 3 & 7) != 2) continue;
    const unsigned mode = operand >> 6;
    const bool has_index = mode != 3 && (operand & 7) == 4;
    const bool has_no_base = mode == 0 && ((has_index && length > 2 ? call[2] : operand) & 7) == 5;
    const std::size_t displacement = mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0;
    if (length == 2 + (has_index ? 1 : 0) + displacement) return true;
  }
  return false;
}

}  // namespace

class unwinder::walk {
 public:
  walk(unwinder& owner, const sample& taken, const trace::definitions& defined)
      : owner_{owner}, taken_{taken}, defined_{defined} {
    for (unsigned number = 0; number < registers_.size(); ++number)
      if ((taken.known_registers >> number & 1) != 0) registers_[number] = taken.registers[number];
  }

  trace::chain frames() {
    trace::chain found;
    word& address = registers_[sample::instruction_pointer];
    if (address) ++*address;
    while (address && registers_[sample::stack_pointer] && found.size() < max_frames) {
      const trace::frame here = locate(*address);
      if (here.module == trace::no_module) break;
      found.push_back(here);
      if (!step(here)) break;
    }
    return found;
  }

 private:
  enum class lead : std::uint8_t { no_call, elsewhere, maybe, surely };

  module_code& code_of(trace::frame frame) { return owner_.code_of(frame.module, defined_); }
  std::string_view symbol_of(trace::frame frame) { return code_of(frame).symbol_at(frame.address - 1); }

  trace::frame locate(std::uint64_t return_address) const {
    for (const trace::mapping& each : defined_.mappings)
      if (return_address > each.start && return_address <= each.end)
        return {each.module, return_address - each.load_bias};
    return {};
  }

  word read(std::uint64_t address) const {
    for (const trace::stack_piece& piece : taken_.stack) {
      const std::uint64_t offset = address - piece.address;
      if (piece.bytes.size() < word_bytes || offset > piece.bytes.size() - word_bytes) continue;
      std::uint64_t value = 0;
      std::memcpy(&value, piece.bytes.data() + offset, sizeof value);
      return value;
    }
    return std::nullopt;
  }

  // The operations that compilers and the linker use in rules for unwinding.
  word evaluate(std::span<const Dwarf_Op> operations, word frame_address) const {
    std::vector<std::uint64_t> stack;
    for (const Dwarf_Op& each : operations) {
      const auto plus = [&](std::uint64_t number, std::uint64_t offset) {
        return number < registers_.size() && registers_[number] ? word{*registers_[number] + offset} : word{};
      };
      const auto pop = [&] {
        const std::uint64_t top = stack.back();
        stack.pop_back();
        return top;
      };
      word value;
      if (each.atom == DW_OP_call_frame_cfa) {
        value = frame_address;
      } else if (each.atom == DW_OP_bregx) {
        value = plus(each.number, each.number2);
      } else if (each.atom >= DW_OP_breg0 && each.atom <= DW_OP_breg31) {
        value = plus(each.atom - DW_OP_breg0, each.number);
      } else if (each.atom >= DW_OP_lit0 && each.atom <= DW_OP_lit31) {
        value = each.atom - DW_OP_lit0;
      } else if (each.atom == DW_OP_plus_uconst && !stack.empty()) {
        value = pop() + each.number;
      } else if (each.atom == DW_OP_deref && !stack.empty()) {
        value = read(pop());
      } else if (stack.size() >= 2) {
        const std::uint64_t right = pop();
        const std::uint64_t left = pop();
        if (each.atom == DW_OP_plus) value = left + right;
        if (each.atom == DW_OP_and) value = left & right;
        if (each.atom == DW_OP_ge) value = left >= right ? 1 : 0;
        if (each.atom == DW_OP_shl && right < 64) value = left << right;
      }
      if (!value) return std::nullopt;
      stack.push_back(*value);
    }
    return stack.empty() ? word{} : stack.back();
  }

  word callers_register(Dwarf_Frame* rules, unsigned number, std::uint64_t frame_address) const {
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_register(rules, static_cast<int>(number), room.data(), &operations, &count) != 0) return {};
    if (count == 0) return number == sample::instruction_pointer ? word{} : registers_[number];
    const word slot = evaluate({operations, count}, frame_address);
    if (!slot) return {};
    // An epilogue has popped it already, and the rules do not bother to say so.
    const bool is_popped = *registers_[sample::stack_pointer] - *slot - 1 < callee_saved_registers.size() * word_bytes;
    return is_popped && number != sample::instruction_pointer ? registers_[number] : read(*slot);
  }

  bool step(trace::frame here) {
    Dwarf_Frame* const rules = code_of(here).rules_at(here.address - 1);
    if (rules == nullptr) return code_of(here).is_vdso() && step_by_frame_pointer();

    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_cfa(rules, &operations, &count) != 0 || count == 0) return false;
    word& frame_pointer = registers_[sample::frame_pointer];
    if (!frame_pointer && operations->atom == DW_OP_bregx && operations->number == sample::frame_pointer)
      frame_pointer = find_record(here);
    const word frame_address = evaluate({operations, count}, std::nullopt);
    if (!frame_address || frame_address == registers_[sample::stack_pointer]) return false;

    register_file caller{};
    caller[sample::stack_pointer] = frame_address;
    caller[sample::instruction_pointer] = callers_register(rules, sample::instruction_pointer, *frame_address);
    for (const unsigned number : callee_saved_registers)
      caller[number] = callers_register(rules, number, *frame_address);
    registers_ = caller;
    return true;
  }

  bool step_by_frame_pointer() {
    const word record = registers_[sample::frame_pointer];
    if (!record) return false;
    registers_ = {};
    registers_[sample::frame_pointer] = read(*record);
    registers_[sample::instruction_pointer] = read(*record + word_bytes);
    registers_[sample::stack_pointer] = *record + record_bytes;
    return true;
  }

  // Whether the instruction before a return address is a call that can have led to the function at `callee`.
  lead leads_to(trace::frame returns_to, trace::frame callee) {
    if (returns_to.module == trace::no_module) return lead::no_call;
    const std::string_view code = code_of(returns_to).code_before(returns_to.address, longest_call_bytes);
    const std::string_view wanted = symbol_of(callee);
    std::int32_t distance = 0;
    if (code.empty() || code[code.size() - sizeof distance - 1] != '\xe8') {
      if (!ends_in_indirect_call(code)) return lead::no_call;
      return symbol_of(returns_to) == chunk_linker && wanted != chunk_linker ? lead::surely : lead::maybe;
    }
    std::memcpy(&distance, &code[code.size() - sizeof distance], sizeof distance);
    const std::string_view target =
        code_of(returns_to).symbol_at(returns_to.address + static_cast<std::uint64_t>(distance));
    if (wanted == chunk_linker) return lead::surely;
    if (!target.empty() && target == wanted && returns_to.module == callee.module) return lead::surely;
    const bool is_through_table = target.empty() && (returns_to.module != callee.module || wanted.empty());
    return is_through_table || target == chunk_stubs ? lead::maybe : lead::elsewhere;
  }

  trace::frame return_address_in(word record) const {
    return locate(record ? read(*record + word_bytes).value_or(0) : 0);
  }

  bool is_same_function(trace::frame left, trace::frame right) {
    return left.module == right.module && symbol_of(left) == symbol_of(right);
  }

  // Whether sound records lead from one to the other, without a return into `function`.
  bool is_chained(std::uint64_t from, std::uint64_t to, trace::frame function) {
    while (from < to) {
      const trace::frame caller = return_address_in(from);
      const word next = read(from);
      if (next <= from || is_same_function(caller, function) || leads_to(return_address_in(next), caller) < lead::maybe)
        return false;
      from = *next;
    }
    return from == to;
  }

  // A sample of a worker asleep in the kernel has no frame pointer, unless the C library happened to save it. The
  // function's record is somewhere above, but its unused locals hold stale ones. So a call that merely may have led
  // here counts only if the record after it fits too, and if no other function's frame claims it.
  word find_record(trace::frame function) {
    const std::uint64_t stack_pointer = *registers_[sample::stack_pointer];
    auto piece = std::ranges::find_if(taken_.stack, [&](const trace::stack_piece& each) {
      return stack_pointer - each.address <= each.bytes.size();
    });
    if (piece != taken_.stack.end() && symbol_of(function) == chunk_linker) ++piece;
    if (piece == taken_.stack.end()) return std::nullopt;
    const std::uint64_t start = symbol_of(function) == chunk_linker ? piece->address : stack_pointer;

    word possible;
    std::set<std::uint64_t> claimed;
    for (std::uint64_t record = (start + record_bytes - 1) & ~(record_bytes - 1);
         record - piece->address + record_bytes <= piece->bytes.size() && record >= start; record += record_bytes) {
      const trace::frame caller = return_address_in(record);
      const lead verdict = leads_to(caller, function);
      if (verdict == lead::no_call) continue;
      if (verdict == lead::surely) {
        if (possible && is_chained(*possible, record, function)) return possible;
        if (symbol_of(caller) != chunk_linker || !claimed.contains(record)) return record;
      }
      if (is_same_function(caller, function)) continue;
      const word next = read(record);
      if (verdict == lead::maybe && !possible && !claimed.contains(record) && next > record &&
          leads_to(return_address_in(next), caller) >= lead::maybe)
        possible = record;
      claimed.insert(next.value_or(0));
    }
    return possible;
  }

  unwinder& owner_;
  const sample& taken_;
  const trace::definitions& defined_;
  register_file registers_{};
};

unwinder::unwinder() = default;
unwinder::~unwinder() = default;

module_code& unwinder::code_of(trace::module_id module, const trace::definitions& defined) {
  std::unique_ptr<module_code>& code = modules_[module];
  if (!code) code = std::make_unique<module_code>(defined.modules.at(module));
  return *code;
}

trace::chain unwinder::unwind(const trace::sample& taken, const trace::definitions& defined) {
  return walk{*this, taken, defined}.frames();
}

std::string unwinder::function_of(trace::frame frame, const trace::definitions& defined) {
  return short_symbol_name(code_of(frame.module, defined).symbol_at(frame.address - 1));
}

bool unwinder::can_unwind(trace::module_id module, const trace::definitions& defined) {
  const module_code& code = code_of(module, defined);
  return code.is_readable() || code.is_vdso();
}

}  // namespace ldb::analysis
