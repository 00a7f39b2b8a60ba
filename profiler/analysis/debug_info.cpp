#include "profiler/analysis/debug_info.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "profiler/analysis/short_name.hpp"

namespace ldb::analysis {
namespace {

constexpr int max_depth = 256;  // of nesting and of references, which a damaged file could make endless

bool is_class(int tag) { return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type; }

std::optional<Dwarf_Die> referenced(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr(&entry, name, &attribute), &target) == nullptr) return std::nullopt;
  return target;
}

std::optional<Dwarf_Word> number(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

const char* text(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

// The entry that stands where the source declared this one, inside its namespace or class.
Dwarf_Die declaration_of(Dwarf_Die entry) {
  for (int step = 0; step < max_depth; ++step) {
    std::optional<Dwarf_Die> next = referenced(entry, DW_AT_abstract_origin);
    if (!next) next = referenced(entry, DW_AT_specification);
    if (!next) next = referenced(entry, DW_AT_signature);
    if (!next) break;
    entry = *next;
  }
  return entry;
}

// Adds the inlined calls under `scope` that cover the address, outermost first.
void add_inlined_calls(Dwarf_Die scope, std::uint64_t address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int status = dwarf_child(&scope, &child); status == 0;) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram || dwarf_haspc(&child, address) != 1) {
      status = dwarf_siblingof(&child, &child);
      continue;
    }
    if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
    scope = child;
    status = dwarf_child(&scope, &child);
  }
}

// clang reaches the system's headers by way of "/usr/bin/../lib/gcc/...", which only a normal form reveals.
std::string full_path(Dwarf_Die unit, const char* file) {
  if (file == nullptr) return {};
  const char* folder = text(unit, DW_AT_comp_dir);
  return (std::filesystem::path{folder != nullptr ? folder : ""} / file).lexically_normal();
}

// dwarf_decl_file() takes file zero for none, but in DWARF 5 clang gives the unit's own file that number.
std::string file_in(Dwarf_Attribute* attribute) {
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  Dwarf_Word index = 0;
  if (dwarf_formudata(attribute, &index) != 0) return {};
  if (dwarf_cu_die(attribute->cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr) return {};
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return full_path(unit, dwarf_filesrc(files, index, nullptr, nullptr));
}

std::string call_file(Dwarf_Die call) {
  Dwarf_Attribute attribute;
  return file_in(dwarf_attr(&call, DW_AT_call_file, &attribute));
}

source_frame declared_place(Dwarf_Die entry) {
  Dwarf_Attribute attribute;
  Dwarf_Word line = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&entry, DW_AT_decl_line, &attribute), &line) != 0) return {};
  return {"", file_in(dwarf_attr_integrate(&entry, DW_AT_decl_file, &attribute)), static_cast<unsigned>(line)};
}

// With -gsplit-dwarf the file holds a skeleton with the lines, and the functions are in a unit of their own.
Dwarf_Die unit_with_functions(Dwarf_Die unit) {
  std::uint8_t type = 0;
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  return type == DW_UT_skeleton && split.addr != nullptr ? split : unit;
}

}  // namespace

debug_info::debug_info(Elf* file) : dwarf_{dwarf_begin_elf(file, DWARF_C_READ, nullptr)} {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die entry;
  while (dwarf_ != nullptr && dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0)
    if (entry.addr != nullptr) add_ranges(units_, entry);
}

debug_info::~debug_info() { dwarf_end(dwarf_); }

void debug_info::add_ranges(std::vector<code_range>& ranges, Dwarf_Die entry) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;)
    if (start > 1) ranges.push_back({start, end, entry});  // the linker leaves discarded code at zero or one
}

void debug_info::walk(unit_index& index, Dwarf_Die parent, Dwarf_Die* scope, int depth) {
  Dwarf_Die child;
  if (depth > max_depth || dwarf_child(&parent, &child) != 0) return;
  do {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) add_ranges(index.functions, child);
    if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || is_class(tag)) {
      if (scope != nullptr) index.scopes.emplace(child.addr, *scope);
      walk(index, child, &child, depth + 1);
    } else if (tag == DW_TAG_lexical_block) {
      walk(index, child, scope, depth + 1);
    }
  } while (dwarf_siblingof(&child, &child) == 0);
}

const debug_info::unit_index& debug_info::index_of(Dwarf_Die entry) {
  const auto [found, added] = indexes_.try_emplace(entry.cu);
  Dwarf_Die unit;
  if (added && dwarf_diecu(&entry, &unit, nullptr, nullptr) != nullptr) walk(found->second, unit, nullptr, 0);
  return found->second;
}

std::string debug_info::qualified_name(Dwarf_Die entry, int depth) {
  Dwarf_Die declared = declaration_of(entry);
  const char* const own = dwarf_diename(&declared);
  std::string name = own != nullptr ? short_name(own) : "";

  const auto& scopes = index_of(declared).scopes;
  const auto scope = scopes.find(declared.addr);
  if (scope == scopes.end() || depth > max_depth) {
    // Reduced debug information has no namespaces, but the mangled name still does.
    const char* const mangled = dwarf_tag(&declared) == DW_TAG_subprogram ? text(entry, DW_AT_linkage_name) : nullptr;
    return mangled != nullptr ? short_symbol_name(mangled) : name;
  }

  Dwarf_Die outer = scope->second;
  std::string prefix = qualified_name(outer, depth + 1);
  if (name == "operator()" && is_class(dwarf_tag(&outer))) {
    const char* const class_name = dwarf_diename(&outer);
    if (class_name == nullptr) name = lambda_name;
    if (class_name != nullptr && short_name(class_name) == lambda_name) name.clear();
  }
  return prefix.empty() || name.empty() ? prefix + name : prefix + "::" + name;
}

const debug_info::code_range* debug_info::covering(const std::vector<code_range>& ranges, std::uint64_t address) {
  const auto found = std::ranges::find_if(
      ranges, [address](const code_range& range) { return range.start <= address && address < range.end; });
  return found != ranges.end() ? &*found : nullptr;
}

source_frame debug_info::definition_at(std::uint64_t address) {
  const code_range* const unit = covering(units_, address);
  const code_range* const function =
      unit != nullptr ? covering(index_of(unit_with_functions(unit->entry)).functions, address) : nullptr;
  if (function == nullptr) return {};
  if (source_frame place = declared_place(function->entry); place.line != 0) return place;

  // g++ gives a line to a closure's type, and none to its call operator.
  const Dwarf_Die declared = declaration_of(function->entry);
  const auto& scopes = index_of(declared).scopes;
  if (const auto scope = scopes.find(declared.addr); scope != scopes.end())
    if (source_frame place = declared_place(scope->second); place.line != 0) return place;
  std::vector<code_range> parts;  // the first holds its entry, and any other its cold code
  add_ranges(parts, function->entry);
  const std::vector<source_frame> first = frames_at(parts.front().start);
  return first.empty() ? source_frame{} : source_frame{"", first.back().file, first.back().line};
}

std::vector<source_frame> debug_info::frames_at(std::uint64_t address) {
  const code_range* const unit_range = covering(units_, address);
  if (unit_range == nullptr) return {};
  Dwarf_Die unit = unit_range->entry;

  source_frame next;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
    int line_number = 0;
    dwarf_lineno(line, &line_number);
    next.file = full_path(unit, dwarf_linesrc(line, nullptr, nullptr));
    next.line = static_cast<unsigned>(line_number);
  }

  const code_range* const function = covering(index_of(unit_with_functions(unit)).functions, address);
  if (function == nullptr) return {next};

  std::vector<Dwarf_Die> calls{function->entry};
  add_inlined_calls(function->entry, address, calls);

  std::vector<source_frame> frames;
  for (; !calls.empty(); calls.pop_back()) {
    next.function = qualified_name(calls.back(), 0);
    // clang puts the closures of an inlined function in a scope without a name. The mangled name still has it.
    const char* const mangled = text(calls.back(), DW_AT_linkage_name);
    if (mangled != nullptr && next.function.ends_with(lambda_name)) {
      std::string whole = short_symbol_name(mangled);
      if (whole.ends_with(lambda_name)) next.function = std::move(whole);
    }
    next.inlined = calls.size() > 1;
    frames.push_back(next);
    next.file = call_file(calls.back());
    next.line = static_cast<unsigned>(number(calls.back(), DW_AT_call_line).value_or(0));
  }
  return frames;
}

}  // namespace ldb::analysis
