// The instructions by which a frame times itself, described once for both plugins. thread_words.hpp has the protocol.
//
//   entry                    stamp                      and at the level `scan`: link_record
//   return                   if (outlived) log_call     and before it: unlink_record
//   landing pad, setjmp                                 heal_head
//
// They are assembly, and not accesses to a thread_local variable, because a compiler keeps such a variable's address
// across a call, after which the thread may be on another worker.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/recorder/frame_layout.hpp"

namespace ldb::plugins {

enum class frame_level { off, on, scan };

inline frame_level frame_level_named(std::string_view name) {
  return name == "on" ? frame_level::on : name == "scan" ? frame_level::scan : frame_level::off;
}

// One statement of inline assembly. In its text, "<N>" is operand N, counting the outputs first.
struct sequence {
  enum class output {
    any_register,  // which no input shares
    is_below,      // the carry flag
    first_argument,
    second_argument,
  };

  std::string text;
  std::vector<output> outputs;

  // Each is in any register; or, where there are argument outputs, in the same register as that output.
  unsigned inputs = 0;

  // `operand` spells an operand, and `percent` a percent sign, as the compiler wants them.
  template <typename Spell>
  std::string text_for(Spell operand, std::string_view percent) const {
    std::string spelled;
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (text[at] == '<') {
        spelled += operand(text[at + 1] - '0');
        at += 2;
      } else {
        spelled += text[at] == '%' ? percent : std::string_view{&text[at], 1};
      }
    }
    return spelled;
  }
};

class frame_sequences {
 public:
  // Code for a shared library must look up where the thread's words are, which takes a register.
  explicit frame_sequences(bool may_be_shared) : may_be_shared_{may_be_shared} {}

  // Gives the generation.
  sequence stamp() const { return {find(0) + "movq " + word(LDB_WORDS_GENERATION, 0) + ", <0>", {any}}; }

  // Takes the generation.
  sequence outlived() const {
    if (!may_be_shared_) return {"cmpq " + word(LDB_WORDS_HORIZON, 0) + ", <1>", {sequence::output::is_below}, 1};
    return {find(1) + "cmpq " + word(LDB_WORDS_HORIZON, 1) + ", <2>", {sequence::output::is_below, any}, 1};
  }

  // Takes the generation and the frame's address. The call needs the red zone to be unused.
  sequence log_call() const {
    sequence made{find(2) + "call *" + word(LDB_WORDS_LOG_CALL, 2),
                  {sequence::output::first_argument, sequence::output::second_argument},
                  2};
    if (may_be_shared_) made.outputs.push_back(any);
    return made;
  }

  // Takes the record's address and the generation. The record is whole before the head points to it.
  sequence link_record() const {
    return {find(1) + "movq " + word(LDB_WORDS_HEAD, 1) + ", <0>\n\t" +      //
                "movq <0>, " + field(LDB_RECORD_PREVIOUS) + "(<2>)\n\t" +    //
                "movq <3>, " + field(LDB_RECORD_GENERATION) + "(<2>)\n\t" +  //
                "leaq 0(%rip), <0>\n\t" +                                    //
                "movq <0>, " + field(LDB_RECORD_FUNCTION) + "(<2>)\n\t" +    //
                "movq <2>, " + word(LDB_WORDS_HEAD, 1),
            {any, any},
            2};
  }

  // These two take the record's address.
  sequence unlink_record() const {
    return {find(1) + "movq " + field(LDB_RECORD_PREVIOUS) + "(<2>), <0>\n\tmovq <0>, " + word(LDB_WORDS_HEAD, 1),
            {any, any},
            1};
  }

  sequence heal_head() const { return {find(0) + "movq <1>, " + word(LDB_WORDS_HEAD, 0), {any}, 1}; }

 private:
  static constexpr auto any = sequence::output::any_register;

  static std::string field(int offset) { return std::to_string(offset); }
  static std::string operand(int number) { return "<" + std::to_string(number) + ">"; }

  std::string find(int scratch) const {
    return may_be_shared_ ? "movq ldb_frames@gottpoff(%rip), " + operand(scratch) + "\n\t" : "";
  }

  std::string word(int offset, int scratch) const {
    return may_be_shared_ ? "%fs:" + field(offset) + "(" + operand(scratch) + ")"
                          : "%fs:ldb_frames@tpoff+" + field(offset);
  }

  bool may_be_shared_;
};

// Weak copies of the runtime's two variables, so that the object links without ldb; and a constructor that tells the
// runtime what this module's frames do. The linker keeps one of each.
inline std::string frame_definitions(bool has_records) {
  const auto variable = [](const std::string& name, const std::string& section, int bytes, int alignment) {
    return "\t.pushsection " + section + ",@nobits," + name + "_group,comdat\n\t.weak " + name + "\n\t.type " + name +
           ",@object\n\t.size " + name + "," + std::to_string(bytes) + "\n\t.balign " + std::to_string(alignment) +
           "\n" + name + ":\n\t.zero " + std::to_string(bytes) + "\n\t.popsection\n";
  };
  const std::string levels = std::to_string(LDB_HAS_STAMPS | (has_records ? LDB_HAS_RECORDS : 0));
  const std::string announce = "ldb_announce_frames_" + levels;
  return variable("ldb_frames", ".tbss.ldb_frames,\"awTG\"", LDB_WORDS_BYTES, LDB_WORDS_ALIGNMENT) +
         variable("ldb_frame_levels", ".bss.ldb_frame_levels,\"awG\"", 1, 1) +                  //
         "\t.pushsection .text." + announce + ",\"axG\",@progbits," + announce + ",comdat\n" +  //
         "\t.weak " + announce + "\n\t.hidden " + announce + "\n\t.type " + announce + ",@function\n" + announce +
         ":\n" +
         "\t.byte 0xf3,0x0f,0x1e,0xfa\n"  // endbr64
         "\tmovq ldb_frame_levels@GOTPCREL(%rip), %rax\n\tlock orb $" +
         levels + ", (%rax)\n\tret\n\t.popsection\n" + "\t.pushsection .init_array,\"awG\",@init_array," + announce +
         ",comdat\n\t.balign 8\n\t.quad " + announce + "\n\t.popsection\n";
}

}  // namespace ldb::plugins
