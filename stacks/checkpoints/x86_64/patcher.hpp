// Writes the checks, and the stubs that lead to __morestack. No instruction moves, so the debug information holds.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <vector>

#include "stacks/checkpoints/program.hpp"
#include "stacks/linked/stamp.hpp"

namespace ldb::checkpoints {

// What a call asks of __morestack.
struct link_request {
  unsigned size_class = 0;
  std::uint32_t argument_bytes = 0;
};

class patcher {
 public:
  // `has_prefixed_sleds`: some sled stands after the debugger's prefix.
  patcher(image& file, address stamp, bool has_prefixed_sleds);

  // Unless `bytes` are left under the stack pointer, the function runs on another chunk. With `always_framed` it goes
  // through __morestack even if they are.
  void write_check(const compiled_function& function, std::uint32_t bytes, link_request request, bool always_framed);

  // Foreign code gets a chunk of the foreign class if it needs one, and one of at least any other class in any case.
  void redirect(const departure& leaving, link_request request);

 private:
  // Machine code, with at most a few operands that are relative to where it will stand.
  class code {
   public:
    code& add(std::initializer_list<std::uint8_t> bytes);
    code& add_number(std::uint32_t number);
    code& add_distance_to(address target);
    code& jump_to(address target) { return add({0xe9}).add_distance_to(target); }

    std::vector<std::uint8_t> placed_at(address start) const;
    std::size_t size() const noexcept { return bytes_.size(); }

    bool operator<(const code& other) const noexcept {
      return bytes_ != other.bytes_ ? bytes_ < other.bytes_ : targets_ < other.targets_;
    }

   private:
    std::vector<std::uint8_t> bytes_;
    std::vector<std::pair<std::size_t, address>> targets_;
  };

  address from_stamp(std::int32_t offset) const noexcept;
  void put(address start, const code& instructions);
  address stub(const code& instructions);
  static code asking_for(link_request request, bool with_arguments);
  address link_stub(link_request request, bool with_arguments);
  address foreign_stub(link_request request);
  void jump_if_foreign_fits(code& stub_code, address slot) const;
  code& call_anything(code& loads_target, link_request request);

  image& file_;
  const address stamp_address_;
  const detail::link_stamp stamp_;
  const bool has_prefixed_sleds_;
  std::size_t stub_bytes_ = 0;
  std::map<code, address> stubs_;
};

}  // namespace ldb::checkpoints
