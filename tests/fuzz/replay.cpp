// Runs each target on its seeds and on the same mutations of them every time, without libFuzzer or a sanitizer. So the
// targets keep compiling, their seeds stay valid, and a plain regression shows in the ordinary tests.
#include "tests/fuzz/target.hpp"

namespace ldb::fuzz {
namespace {

constexpr int mutants_per_target = 500;
constexpr std::uint32_t most_mutations = 4;

void change_a_few_bytes(std::string& bytes, detail::fast_random& random) {
  const std::size_t place = pick(random, bytes.size() + 1);
  const auto byte = static_cast<char>(random.below(256));
  const std::uint32_t choice = random.below(8);
  if (choice == 0 || place == bytes.size()) {
    bytes.insert(place, 1, byte);
  } else if (choice == 1) {
    bytes.erase(place, 1 + random.below(8));
  } else if (choice == 2) {
    bytes.insert(place, bytes.substr(pick(random, bytes.size()), 16));
  } else {
    bytes[place] = byte;
  }
}

void replay(const target& subject) {
  std::fprintf(stderr, "%s: ", subject.name);
  const std::vector<std::string> seeds = subject.seeds();
  for (const std::string& seed : seeds) require(subject.run(seed), "each seed is accepted");

  detail::fast_random random{1};
  int accepted = 0;
  for (int count = 0; count < mutants_per_target; ++count) {
    std::string input = seeds[pick(random, seeds.size())];
    for (std::uint32_t left = 1 + random.below(most_mutations); left > 0; --left) {
      if (subject.mutate != nullptr) {
        subject.mutate(input, random, change_a_few_bytes);
      } else {
        change_a_few_bytes(input, random);
      }
    }
    accepted += subject.run(input) ? 1 : 0;
  }
  std::fprintf(stderr, "%d of %d mutants accepted\n", accepted, mutants_per_target);
  require(accepted > 0 && accepted < mutants_per_target, "some mutants are accepted, and some refused");
}

}  // namespace
}  // namespace ldb::fuzz

int main() {
  using namespace ldb::fuzz;
  for (const target* each : {&trace_target, &report_target, &settings_target, &elf_target, &resp_target, &http_target})
    replay(*each);
}
