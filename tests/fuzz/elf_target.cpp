// The post-link step refuses a file, leaves it alone, or checks every path in it. It writes only what will be loaded.
#include <algorithm>

#include "stacks/checkpoints/post_link.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/tiny_program.hpp"

namespace ldb::fuzz {
namespace {

using checkpoints::checkpoint;

void require_checked_paths(const checkpoints::link_result& result) {
  const checkpoints::call_graph& graph = result.graph;
  require(result.chunk_bytes.size() == graph.size(), "each function has a size of chunk");
  for (std::size_t index = 0; index < graph.size(); ++index) {
    const checkpoints::function& caller = graph[index];
    require(caller.is_checked || !caller.is_entry, "an entry has a check");
    require(caller.path_bytes >= caller.frame_bytes, "a path holds its first frame");
    require(result.chunk_bytes[index] == 0 || result.chunk_bytes[index] >= caller.path_bytes, "a chunk holds its path");
    for (const checkpoints::call& edge : caller.calls) {
      const checkpoints::function& callee = graph.at(edge.callee);
      require(edge.placed == checkpoint::none
                  ? caller.path_bytes >= callee.path_bytes + (edge.is_tail ? 0 : caller.frame_bytes)
                  : callee.is_checked,
              "a call has a check, or lies on its caller's path");
    }
  }
}

bool is_refused(checkpoints::image& program) try {
  checkpoints::link_stacks(program, {});
  return false;
} catch (const checkpoints::unusable_program&) {
  return true;
}

bool run_elf(std::string_view input) try {
  const std::vector<std::uint8_t> original{input.begin(), input.end()};
  std::vector<std::uint8_t> file = original;
  checkpoints::image program{file};
  const std::optional<checkpoints::link_result> result = checkpoints::link_stacks(program, {});
  if (!result) {
    require(file == original, "a program without the runtime stays as it is");
    return false;
  }
  require_checked_paths(*result);
  require(is_refused(program), "a program goes through the step only once");

  for (const checkpoints::section& each : program.sections())
    if (each.is_loaded)
      std::copy_n(original.begin() + (each.bytes.data() - file.data()), each.bytes.size(), each.bytes.begin());
  require(file == original, "only loaded sections change");
  return true;
} catch (const checkpoints::unusable_program&) {
  return false;
}

std::vector<std::string> elf_seeds() { return {tiny_program()}; }

// The file is full of offsets, and hardly survives a change of length. So most changes keep to a piece of it.
void mutate_elf(std::string& file, detail::fast_random& random, byte_mutator blindly) {
  if (file.empty() || random.below(4) == 0) return blindly(file, random);
  const std::size_t start = pick(random, file.size()) / 8 * 8;
  std::string piece = file.substr(start, std::size_t{8} << random.below(4));
  const std::size_t size = piece.size();
  blindly(piece, random);
  piece.copy(&file[start], size);
}

}  // namespace

const target elf_target{"elf", run_elf, elf_seeds, mutate_elf};

}  // namespace ldb::fuzz
