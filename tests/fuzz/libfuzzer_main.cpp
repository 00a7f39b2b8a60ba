// libFuzzer's entry points, for the target that LDB_FUZZ_TARGET names.
#include <fstream>
#include <span>

#include "tests/fuzz/target.hpp"

extern "C" std::size_t LLVMFuzzerMutate(char* bytes, std::size_t size, std::size_t room);

namespace {

const ldb::fuzz::target& chosen = ldb::fuzz::LDB_FUZZ_TARGET;

void mutate_by_libfuzzer(std::string& bytes, ldb::detail::fast_random&) {
  constexpr std::size_t growth_bytes = 256;
  const std::size_t size = bytes.size();
  bytes.resize(size + growth_bytes);
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
}

void write_seeds(const std::string& folder) {
  for (int number = 0; const std::string& seed : chosen.seeds()) {
    std::ofstream file{folder + "/seed-" + std::to_string(++number), std::ios::binary};
    ldb::fuzz::require((file << seed).flush().good(), "the folder of --seeds-into takes files");
  }
}

}  // namespace

// libFuzzer leaves an option with two dashes to the program.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view option = "--seeds-into=";
  for (const std::string_view argument : std::span{*arguments, static_cast<std::size_t>(*count)})
    if (argument.starts_with(option)) write_seeds(std::string{argument.substr(option.size())});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  chosen.run({bytes, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* bytes, std::size_t size, std::size_t room, unsigned seed) {
  if (chosen.mutate == nullptr) return LLVMFuzzerMutate(bytes, size, room);
  ldb::detail::fast_random random{seed};
  std::string input{bytes, size};
  chosen.mutate(input, random, mutate_by_libfuzzer);
  return input.copy(bytes, room);
}
