#include "toolchain/driver/options.hpp"

#include "base/quantity.hpp"
#include "toolchain/driver/failure.hpp"

namespace ldb::driver {

const std::string_view help_text = R"(Usage: ldb-c++ [--ldb-OPTION]... [the compiler's arguments]
       ldb-cc, likewise, for C

Compiles and links a program on ldb. It adds ldb's headers, flags and libraries, and after the link it places the
checks that let each thread's stack grow from a kilobyte. Use it wherever you name a compiler:

  ldb-c++ -std=c++20 -O2 -g server.cpp -o server
  CXX=ldb-c++ CC=ldb-cc cmake -B build
  LDB_CXX=clang++-19 make CXX=ldb-c++
  CXX='ldb-c++ --ldb-compiler=clang++-19' meson setup build

  --ldb-compiler=COMMAND          The compiler to run. Unlike a variable, CMake, Meson and ccache remember it.
  --ldb-stacks=linked|guarded     Stacks that grow (the default), or fixed ones with a guard page.
  --ldb-frames=on|scan|off        Time every slow call (the default); also see those that have not returned; or neither.
  --ldb-malloc=mimalloc|system    The program's allocator. By default mimalloc, unless another is linked.
  --ldb-verbose                   Print each command that it runs.
  --ldb-help                      Print this.

When it links a program on linked stacks:

  --ldb-max-path=SIZE             The longest path of calls that one check covers (256).
  --ldb-min-chunk=SIZE            The smallest chunk that a check links, rounded up to a power of two (2K).
  --ldb-first-chunk=SIZE          The chunk that a thread starts on (1K).
  --ldb-hoist=on|off              Give a loop that cannot park one large chunk for all its foreign calls (on).
  --ldb-checkpoints[=FILE]        Print each function's frame, path and check as a table.
  --ldb-checkpoints-dot[=FILE]    Print the call graph, with its checkpoints, as DOT.

Without --ldb-compiler, LDB_CXX and LDB_CC name the compiler: g++ 12 or clang 19. By default it is the one that
built ldb. A shared library needs no option, and serves programs on either kind of stack.
)";

bool read_option(std::string_view argument, options& chosen) {
  if (!argument.starts_with("--ldb-")) return false;
  const std::size_t equals = argument.find('=');
  const std::string_view name = argument.substr(0, equals);
  const std::string_view value = equals != std::string_view::npos ? argument.substr(equals + 1) : "";

  const auto refuse = [&](std::string_view forms) {
    return failure{"cannot use " + std::string{argument} + ". Write " + std::string{name} + "=" + std::string{forms}};
  };
  const auto is_first_of = [&](const std::string& first, const std::string& second) {
    const std::string word = detail::normalized(value);
    if (word != first && word != second) throw refuse(first + " or " + std::string{name} + "=" + second);
    return word == first;
  };
  const auto size = [&](std::uint64_t least, std::uint64_t most, std::string_view range) {
    const auto bytes = detail::parse_size(value);
    if (!bytes || *bytes < least || *bytes > most) throw refuse("SIZE, such as 512 or 4K, " + std::string{range});
    return *bytes;
  };
  const auto path = [&] { return std::string{value.empty() ? "-" : value}; };

  if (name == "--ldb-compiler") {
    chosen.compiler = split_words(value);
    if (chosen.compiler.empty()) throw refuse("COMMAND, such as clang++-19");
  } else if (name == "--ldb-stacks") {
    chosen.stacks = is_first_of("linked", "guarded") ? stack_kind::linked : stack_kind::guarded;
  } else if (name == "--ldb-frames") {
    const auto is_on = detail::parse_switch(value);
    if (!is_on && detail::normalized(value) != "scan") throw refuse("on, scan or off");
    chosen.frames = !is_on ? "scan" : *is_on ? "on" : "off";
  } else if (name == "--ldb-malloc") {
    chosen.uses_mimalloc = is_first_of("mimalloc", "system");
  } else if (name == "--ldb-max-path") {
    chosen.linking.max_path_bytes = size(0, 16 << 20, "from 0 to 16M");
  } else if (name == "--ldb-min-chunk") {
    chosen.linking.min_chunk_bytes = size(256, 16 << 20, "from 256 to 16M");
  } else if (name == "--ldb-first-chunk") {
    chosen.linking.first_chunk_bytes = size(512, 16 << 10, "from 512 to 16K");
  } else if (name == "--ldb-hoist") {
    const auto wanted = detail::parse_switch(value);
    if (!wanted) throw refuse("on or --ldb-hoist=off");
    chosen.linking.hoists = *wanted;
  } else if (name == "--ldb-checkpoints") {
    chosen.table_path = path();
  } else if (name == "--ldb-checkpoints-dot") {
    chosen.graph_path = path();
  } else if (argument == "--ldb-verbose") {
    chosen.is_verbose = true;
  } else if (argument == "--ldb-help") {
    chosen.wants_help = true;
  } else {
    throw failure{"there is no option " + std::string{argument} + ". --ldb-help lists them"};
  }
  return true;
}

}  // namespace ldb::driver
