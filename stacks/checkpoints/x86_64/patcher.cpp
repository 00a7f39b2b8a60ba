#include "stacks/checkpoints/x86_64/patcher.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "base/mapping.hpp"
#include "stacks/linked/chunk.hpp"
#include "stacks/x86_64/thunks.hpp"

namespace ldb::checkpoints {
namespace {

constexpr std::size_t stub_alignment = 16;
constexpr unsigned r11 = 11;
constexpr std::uint8_t no_op = 0x90;

// The first four bytes of a check: `lea ...(%rsp), %r11`, with a prefix that means nothing and that no compiler emits.
// A call through a pointer looks for them, to tell a function that checks for itself from a foreign one.
constexpr std::uint32_t check_mark = 0x9c8d4c36;

constexpr auto request_shelf = static_cast<std::uint8_t>(LDB_REQUEST_SHELF);
constexpr auto request_argument_bytes = static_cast<std::uint8_t>(LDB_REQUEST_ARGUMENT_BYTES);

}  // namespace

patcher::code& patcher::code::add(std::initializer_list<std::uint8_t> bytes) {
  for (const std::uint8_t each : bytes) bytes_.push_back(each);
  return *this;
}

patcher::code& patcher::code::add_number(std::uint32_t number) {
  for (unsigned shift = 0; shift < 32; shift += 8) bytes_.push_back(static_cast<std::uint8_t>(number >> shift));
  return *this;
}

patcher::code& patcher::code::add_distance_to(address target) {
  targets_.emplace_back(bytes_.size(), target);
  return add_number(0);
}

std::vector<std::uint8_t> patcher::code::placed_at(address start) const {
  std::vector<std::uint8_t> placed = bytes_;
  for (const auto& [offset, target] : targets_) {
    const auto distance = static_cast<std::int64_t>(target - (start + offset + sizeof(std::int32_t)));
    if (!std::in_range<std::int32_t>(distance)) throw unusable_program{"its code spans more than 2 GiB"};
    std::memcpy(&placed[offset], &distance, sizeof(std::int32_t));
  }
  return placed;
}

patcher::patcher(image& file, address stamp, bool has_prefixed_sleds)
    : file_{file},
      stamp_address_{stamp},
      stamp_{file.read<detail::link_stamp>(stamp)},
      has_prefixed_sleds_{has_prefixed_sleds} {}

address patcher::from_stamp(std::int32_t offset) const noexcept {
  return stamp_address_ + static_cast<address>(std::int64_t{offset});
}

void patcher::put(address start, const code& instructions) {
  std::ranges::copy(instructions.placed_at(start), file_.bytes_at(start, instructions.size()).begin());
}

address patcher::stub(const code& instructions) {
  const auto [found, is_new] = stubs_.try_emplace(instructions, from_stamp(stamp_.stub_area) + stub_bytes_);
  if (!is_new) return found->second;
  stub_bytes_ += detail::round_up(instructions.size(), stub_alignment);
  if (stub_bytes_ > std::size_t{LDB_STUB_AREA_BYTES})
    throw unusable_program{"it calls more than " + std::to_string(LDB_STUB_AREA_BYTES / 2 / stub_alignment) +
                           " different functions that ldb-c++ did not compile. Compile more of them with it"};
  put(found->second, instructions);
  return found->second;
}

patcher::code patcher::asking_for(link_request request, bool with_arguments) {
  code asks;
  asks.add({0xc7, 0x44, 0x24, request_shelf}).add_number(request.size_class << LDB_SHELF_BYTES_LOG2);  // movl
  if (with_arguments) asks.add({0xc7, 0x44, 0x24, request_argument_bytes}).add_number(request.argument_bytes);
  return asks;
}

address patcher::link_stub(link_request request, bool with_arguments) {
  return stub(asking_for(request, with_arguments)
                  .jump_to(from_stamp(with_arguments ? stamp_.link_with_arguments : stamp_.link)));
}

address patcher::foreign_stub(link_request request) {
  if (request.argument_bytes == 0) return from_stamp(stamp_.call_foreign);
  const bool is_large = request.size_class != detail::foreign_class;
  return stub(asking_for(request, true)
                  .jump_to(from_stamp(is_large ? stamp_.call_foreign_with_large_arguments
                                               : stamp_.call_foreign_with_arguments)));
}

void patcher::write_check(const compiled_function& function, std::uint32_t bytes, link_request request,
                          bool always_framed) {
  code check;
  check.add_number(check_mark).add({0x24}).add_number(-bytes);                          // lea -bytes(%rsp), %r11
  check.add({0x64, 0x4c, 0x3b, 0x1c, 0x25}).add_number(LDB_LIMIT_WORD);                 // cmp %fs:limit, %r11
  check.add({0x4c, 0x8d, 0x1d}).add_distance_to(function.sled + sizeof(detail::sled));  // lea body(%rip), %r11

  const address link = link_stub(request, always_framed || request.argument_bytes > 0);
  if (always_framed) {
    const address stay = link_stub({detail::first_class, request.argument_bytes}, true);
    check.jump_to(stub(code{}.add({0x0f, 0x82}).add_distance_to(link).jump_to(stay))).add({no_op, no_op});
  } else {
    check.add({0x2e, 0x0f, 0x82}).add_distance_to(link);  // jb, with a prefix that fills the sled
  }
  put(function.sled, check);
}

// __morestack would ask the same, two jumps later. It is a luxury, for as long as there is space.
void patcher::jump_if_foreign_fits(code& stub_code, address slot) const {
  stub_code.add({0x4c, 0x8d, 0x5c, 0x24, LDB_SLACK_BYTES});                            // lea slack(%rsp), %r11
  stub_code.add({0x64, 0x4c, 0x2b, 0x1c, 0x25}).add_number(LDB_LIMIT_WORD);            // sub %fs:limit, %r11
  stub_code.add({0x64, 0x4c, 0x3b, 0x1c, 0x25}).add_number(stamp_.foreign_room_word);  // cmp %fs:room, %r11
  stub_code.add({0x72, 0x06, 0xff, 0x25}).add_distance_to(slot);                       // jb over; jmp *slot(%rip)
}

// Continues code that has put the callee in r11.
patcher::code& patcher::call_anything(code& loads_target, link_request request) {
  const auto jump_if_marked_at = [&](std::size_t offset) {
    loads_target.add({0x41, 0x81, 0x7b, static_cast<std::uint8_t>(offset)}).add_number(check_mark);  // cmpl
    loads_target.add({0x75, 0x03, 0x41, 0xff, 0xe3});  // jne over; jmp *%r11
  };
  jump_if_marked_at(0);
  if (has_prefixed_sleds_) {
    // Without the prefix, a mark further on would be that of the next function.
    constexpr std::uint8_t marked_jump_bytes = 13;
    const auto& prefix = detail::debugger_prefix;
    loads_target.add(
        {0x41, 0x81, 0x3b, prefix[0], prefix[1], prefix[2], prefix[3], 0x75, marked_jump_bytes});  // cmpl; jne
    jump_if_marked_at(prefix.size());
  }
  return loads_target.jump_to(foreign_stub(request));
}

void patcher::redirect(const departure& leaving, link_request request) {
  const auto send_to = [&](address target) { put(leaving.operand, code{}.add_distance_to(target)); };
  const auto load = [&](code& to) -> code& {
    return to.add({0x4c, 0x8b, 0x1d}).add_distance_to(leaving.target);
  };  // mov, to r11
  const auto number = static_cast<unsigned>(leaving.target);
  code lead;

  switch (leaving.how) {
    case departure::kind::to_address:
      lead.add({0x4c, 0x8d, 0x1d}).add_distance_to(leaving.target);  // lea, to r11
      return send_to(stub(lead.jump_to(foreign_stub(request))));
    case departure::kind::to_slot:
      if (request.size_class == detail::foreign_class && stub_bytes_ < LDB_STUB_AREA_BYTES / 2)
        jump_if_foreign_fits(lead, leaving.target);
      return send_to(stub(load(lead).jump_to(foreign_stub(request))));
    case departure::kind::through_memory:
      put(leaving.operand - 2, code{}.add({no_op, leaving.is_tail ? std::uint8_t{0xe9} : std::uint8_t{0xe8}}));
      return send_to(stub(call_anything(load(lead), request)));
    case departure::kind::through_register:
      if (number != r11)  // mov, to r11
        lead.add({static_cast<std::uint8_t>(0x49 | (number >> 3) << 2), 0x89,
                  static_cast<std::uint8_t>(0xc3 | (number & 7) << 3)});
      return send_to(stub(call_anything(lead, request)));
    case departure::kind::within_function:
      for (const std::uint8_t each : detail::jump_through_register(number)) lead.add({each});
      while (lead.size() <= sizeof(std::int32_t)) lead.add({0xcc});
      return put(leaving.operand - 1, lead);
    case departure::kind::to_another_stack:
      lead.add({0x4c, 0x8d, 0x15}).add_distance_to(leaving.target);  // lea, to r10
      lead.add({0x4c, 0x8d, 0x1d}).add_distance_to(from_stamp(stamp_.switch_away));
      return send_to(stub(lead.jump_to(from_stamp(stamp_.call_foreign))));
    case departure::kind::to_vfork:
      return send_to(from_stamp(stamp_.vfork));
  }
}

}  // namespace ldb::checkpoints
