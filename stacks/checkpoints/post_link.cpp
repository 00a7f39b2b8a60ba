#include "stacks/checkpoints/post_link.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "base/mapping.hpp"
#include "stacks/checkpoints/x86_64/patcher.hpp"
#include "stacks/linked/chunk.hpp"

namespace ldb::checkpoints {
namespace {

using detail::frame_note;

constexpr std::uint64_t return_address_bytes = 8;
constexpr std::uint64_t largest_frame_bytes = std::uint64_t{1} << 30;

// What a function that calls alloca is sure of. Larger requests get chunks of their own.
constexpr std::uint64_t alloca_room_bytes = 60 << 10;
constexpr std::uint64_t alloca_call_bytes = 2048;  // for the calls that it then makes in place

// A library that calls a variadic function of the program's is taken to pass no more than this.
constexpr std::uint32_t foreign_variadic_bytes = 4096;

// A chunk for a small frame has room for as much again, so that recursion wastes at most a third of it. Of a large
// chunk, the pages that are not touched cost nothing.
constexpr std::uint64_t largest_doubled_bytes = 8 << 10;

// A hoisted function that finds this much more than it needs takes its chunk to be a large one.
constexpr std::uint64_t hoisting_room_bytes = 32 << 10;

// More would eat into the foreign class's room, so such a call gets a chunk that is sized for it.
constexpr std::uint32_t most_foreign_argument_bytes = 8 << 10;

// With what keeping their alignment may cost.
std::uint64_t room_for_arguments(std::uint64_t bytes) {
  return bytes + std::min<std::uint64_t>(bytes + 16, detail::page_bytes) + return_address_bytes;
}

std::uint32_t whole_words(std::uint32_t bytes) { return static_cast<std::uint32_t>(detail::round_up(bytes, 8)); }

void require_modest_frames(const program& whole) {
  for (function_index index = 0; index < whole.functions.size(); ++index) {
    const frame_note& note = whole.functions[index].note;
    if (std::max({note.frame, note.incoming, note.outgoing, note.outgoing_variadic}) > largest_frame_bytes)
      throw unusable_program{"the frame of " + std::string{whole.graph[index].name} +
                             " is larger than 1 GiB. Put its variables on the heap"};
  }
}

class linker {
 public:
  linker(image& file, address stamp, const program& whole, const link_options& options)
      : whole_{whole},
        least_class_{static_cast<unsigned>(std::bit_width(options.min_chunk_bytes - 1))},
        writer_{file, stamp,
                std::ranges::any_of(whole.functions, [](const auto& each) { return each.sled != each.entry; })} {
    for (const compiled_function& each : whole.functions)
      variadic_bytes_ = std::max(variadic_bytes_, each.note.outgoing_variadic);
  }

  // Gives the size of the chunk that the check links.
  std::uint64_t write_check(function_index index) {
    const function& node = whole_.graph[index];
    const std::uint32_t arguments = incoming_bytes(index);
    std::uint64_t bytes = std::max(node.path_bytes, return_address_bytes) - return_address_bytes;
    const std::uint64_t own_bytes = bytes + room_for_arguments(arguments);
    if (node.is_hoisted && !node.calls_alloca && own_bytes <= largest_doubled_bytes) {
      writer_.write_check(whole_.functions[index], static_cast<std::uint32_t>(bytes + hoisting_room_bytes),
                          {detail::foreign_class, arguments}, false);
      return 0;
    }
    if (node.calls_alloca) bytes = own_bytes + alloca_room_bytes;

    const std::uint64_t wanted = node.calls_alloca                    ? 2 * bytes
                                 : own_bytes <= largest_doubled_bytes ? 2 * own_bytes
                                                                      : own_bytes;
    const unsigned size_class = std::max(detail::class_for(wanted), least_class_);
    writer_.write_check(whole_.functions[index], static_cast<std::uint32_t>(bytes), {size_class, arguments},
                        node.calls_alloca);
    return std::uint64_t{1} << size_class;
  }

  void redirect(const departure& leaving) {
    const std::uint32_t own = whole_words(whole_.functions[leaving.caller].note.outgoing);
    const std::uint32_t arguments = leaving.is_tail ? std::max(own, incoming_bytes(leaving.caller)) : own;
    const unsigned size_class = arguments <= most_foreign_argument_bytes
                                    ? detail::foreign_class
                                    : detail::class_for(2 * room_for_arguments(arguments));
    writer_.redirect(leaving, {size_class, arguments});
  }

  std::uint32_t alloca_reserve_bytes() const {
    std::uint64_t pushed = 0;
    for (const compiled_function& each : whole_.functions)
      if ((each.note.flags & frame_note::calls_alloca) != 0)
        pushed = std::max(pushed, room_for_arguments(each.note.outgoing));
    return detail::saturated(detail::round_up(2 * pushed + alloca_call_bytes, detail::chunk_alignment));
  }

 private:
  std::uint32_t incoming_bytes(function_index index) const {
    const frame_note& note = whole_.functions[index].note;
    if ((note.flags & frame_note::is_variadic) == 0) return whole_words(note.incoming);
    return whole_words(
        std::max({note.incoming, variadic_bytes_, whole_.graph[index].is_entry ? foreign_variadic_bytes : 0}));
  }

  const program& whole_;
  const unsigned least_class_;
  std::uint32_t variadic_bytes_ = 0;
  patcher writer_;
};

}  // namespace

std::optional<link_result> link_stacks(image& file, const link_options& options) {
  const symbol* const stamp_symbol = file.find("ldb_stamp");
  if (stamp_symbol == nullptr) return std::nullopt;
  auto stamp = file.read<detail::link_stamp>(stamp_symbol->start);
  if (stamp.version != LDB_LAYOUT_VERSION) throw unusable_program{"its runtime is of another version of ldb"};
  if (stamp.is_done != 0) throw unusable_program{"it has been through this step already"};

  program whole = read_program(file);
  require_modest_frames(whole);
  if (options.hoists) hoist_foreign_loops(whole.graph);
  place_checkpoints(whole.graph, options.max_path_bytes);

  link_result result;
  linker changes{file, stamp_symbol->start, whole, options};
  for (function_index index = 0; index < whole.graph.size(); ++index)
    result.chunk_bytes.push_back(whole.graph[index].is_checked ? changes.write_check(index) : 0);
  for (const departure& leaving : whole.departures) {
    using enum departure::kind;
    changes.redirect(leaving);
    result.foreign_calls += leaving.how == to_address || leaving.how == to_slot ? 1 : 0;
    result.indirect_calls += leaving.how == through_register || leaving.how == through_memory ? 1 : 0;
  }

  stamp.is_done = 1;
  stamp.first_chunk_bytes = static_cast<std::uint32_t>(options.first_chunk_bytes);
  stamp.alloca_reserve_bytes = changes.alloca_reserve_bytes();
  file.write(stamp_symbol->start, stamp);
  result.graph = std::move(whole.graph);
  return result;
}

}  // namespace ldb::checkpoints
