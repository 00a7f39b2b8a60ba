#include "examples/kvstore/resp.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdio>
#include <string>
#include <vector>

namespace {

using namespace std::string_literals;
using commands = std::vector<resp::command>;

struct outcome {
  commands parsed;
  std::string error;

  bool operator==(const outcome&) const = default;
};

// Cuts the bytes into pieces of the given sizes, and a last one with the rest.
outcome parse(std::string_view bytes, const std::vector<std::size_t>& sizes = {}, resp::limits limits = {}) {
  resp::parser parser{limits};
  outcome result;
  for (std::size_t index = 0; !bytes.empty(); ++index) {
    // A copy, so that a sanitizer sees the parser reading past a piece, or keeping it.
    const std::string copy{bytes.substr(0, index < sizes.size() ? sizes[index] : bytes.size())};
    bytes.remove_prefix(copy.size());
    std::string_view piece = copy;
    while (auto command = parser.next(piece)) result.parsed.push_back(std::move(*command));
    EXPECT_TRUE(piece.empty() || !parser.error().empty());
  }
  result.error = parser.error();
  return result;
}

commands parse_well_formed(std::string_view bytes) {
  const outcome result = parse(bytes);
  EXPECT_EQ(result.error, "") << bytes;
  return result.parsed;
}

std::string as_array(const resp::command& command) {
  std::string bytes = "*" + std::to_string(command.size()) + "\r\n";
  for (const std::string& word : command) bytes += "$" + std::to_string(word.size()) + "\r\n" + word + "\r\n";
  return bytes;
}

std::string as_inline(const resp::command& command) {
  std::string line;
  for (const std::string& word : command) {
    line += '"';
    for (const char byte : word) {
      char escaped[5];
      std::snprintf(escaped, sizeof escaped, "\\x%02x", static_cast<unsigned char>(byte));
      line += byte >= 'a' && byte <= 'z' ? std::string{byte} : escaped;
    }
    line += "\" ";
  }
  return line + "\r\n";
}

TEST(resp_parser, reads_an_array) {
  EXPECT_EQ(parse_well_formed("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$0\r\n\r\n"), (commands{{"SET", "k", ""}}));
}

TEST(resp_parser, keeps_any_byte_in_a_word) {
  EXPECT_EQ(parse_well_formed("*1\r\n$6\r\n\r\n\0*$\xff\r\n"s), (commands{{"\r\n\0*$\xff"s}}));
}

TEST(resp_parser, reads_both_forms_in_one_pipeline) {
  EXPECT_EQ(parse_well_formed("PING\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\n \tDEL  a\tb \n"),
            (commands{{"PING"}, {"GET", "k"}, {"DEL", "a", "b"}}));
}

TEST(resp_parser, passes_over_blank_lines_and_empty_arrays) {
  EXPECT_EQ(parse_well_formed("\r\n\n  \r\n*0\r\nPING\r\n"), (commands{{"PING"}}));
}

TEST(resp_parser, waits_for_the_last_byte_of_a_command) {
  for (const std::string& whole : {as_array({"SET", "key", "value"}), "SET key value\r\n"s}) {
    for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_EQ(parse(whole.substr(0, size)), outcome{}) << size;
  }
}

TEST(resp_parser, undoes_inline_quoting) {
  const std::pair<std::string, resp::command> cases[] = {
      {R"(SET "two words" 'and two')", {"SET", "two words", "and two"}},
      {R"(ECHO "" '')", {"ECHO", "", ""}},
      {R"(ECHO "\n\r\t\b\a\\\"\q")", {"ECHO", "\n\r\t\b\a\\\"q"}},
      {R"(ECHO "\x00\xfF\xg1\x4")", {"ECHO", "\0\xffxg1x4"s}},
      {R"(ECHO 'it\'s \n "so"')", {"ECHO", R"(it's \n "so")"}},
      {R"(ECHO back\slash key:"a b")", {"ECHO", R"(back\slash)", "key:a b"}},
  };
  for (const auto& [line, words] : cases) EXPECT_EQ(parse_well_formed(line + "\r\n"), commands{words}) << line;
}

TEST(resp_parser, names_what_is_malformed_and_reads_no_further) {
  const std::pair<std::string, std::string> cases[] = {
      {"*x\r\n", "invalid multibulk length"},
      {"*\r\n", "invalid multibulk length"},
      {"*\n", "invalid multibulk length"},
      {"*1\n", "invalid multibulk length"},
      {"*-1\r\n", "invalid multibulk length"},
      {"*1 \r\n", "invalid multibulk length"},
      {"*18446744073709551617\r\n", "invalid multibulk length"},
      {"*1\r\n:", "expected '$'"},
      {"*1\r\n$\r\n", "invalid bulk length"},
      {"*1\r\n$-1\r\n", "invalid bulk length"},
      {"*1\r\n$+1\r\n", "invalid bulk length"},
      {"*1\r\n$1\r\nab", "expected CRLF after a bulk string"},
      {"*1\r\n$1\r\na\rb", "expected CRLF after a bulk string"},
      {"GET \"open\r\n", "unbalanced quotes in request"},
      {"GET 'open\r\n", "unbalanced quotes in request"},
      {"GET \"open\\\n", "unbalanced quotes in request"},
      {"GET \"a\"b\r\n", "unbalanced quotes in request"},
  };
  for (const auto& [bytes, error] : cases) {
    EXPECT_EQ(parse(bytes).error, error) << bytes;
    EXPECT_EQ(parse("PING\r\n" + bytes + "\r\nECHO a\r\n"), (outcome{{{"PING"}}, error})) << bytes;
  }
}

TEST(resp_parser, refuses_an_oversized_command_before_its_bytes_come) {
  EXPECT_EQ(parse("*65536\r\n").error, "");
  EXPECT_EQ(parse("*65537\r\n").error, "too many arguments");
  EXPECT_EQ(parse("*2\r\n$1\r\na\r\n$16777215\r\n").error, "");
  EXPECT_EQ(parse("*2\r\n$1\r\na\r\n$16777216\r\n").error, "command too large");
  EXPECT_EQ(parse("*2\r\n$1\r\na\r\n$18446744073709551615\r\n").error, "command too large");
}

TEST(resp_parser, refuses_a_line_that_never_ends) {
  EXPECT_EQ(parse(std::string(65536, 'a')).error, "");
  EXPECT_EQ(parse(std::string(65537, 'a')).error, "too big inline request");
  EXPECT_EQ(parse("*" + std::string(40, '0')).error, "invalid multibulk length");
  EXPECT_EQ(parse("*1\r\n$" + std::string(40, '0')).error, "invalid bulk length");
}

TEST(resp_parser, gives_each_command_the_whole_limit) {
  const std::string full = as_array({"ab", "cd"});
  const resp::limits limits{.words = 2, .command_bytes = 4};
  EXPECT_EQ(parse(full + full + "a b\na b c\n", {}, limits),
            (outcome{{{"ab", "cd"}, {"ab", "cd"}, {"a", "b"}}, "too many arguments"}));
}

// A parser that started over at each piece would take hours here, and run into the test's time-out.
TEST(resp_parser, reads_a_large_command_byte_by_byte) {
  resp::command command(60'000, "word");
  command.emplace_back(1 << 20, 'x');
  const std::string bytes = as_array(command);
  EXPECT_TRUE(parse(bytes, std::vector<std::size_t>(bytes.size(), 1)) == (outcome{{command}, ""}));
}

TEST(resp_replies, have_the_wire_format) {
  std::string replies;
  resp::add_status(replies, "OK");
  resp::add_integer(replies, 12);
  resp::add_array(replies, 2);
  resp::add_string(replies, "a\r\n\0"s);
  resp::add_null(replies);
  EXPECT_EQ(replies, "+OK\r\n:12\r\n*2\r\n$4\r\na\r\n\0\r\n$-1\r\n"s);
}

TEST(resp_replies, keep_an_error_on_one_line) {
  std::string replies;
  resp::add_error(replies, "a\r\n+OK\x1b\xff");
  EXPECT_EQ(replies, "-ERR a??+OK??\r\n");
}

// The properties take their seed from RC_PARAMS, which meson.build sets.

std::vector<std::size_t> any_piece_sizes() {
  return *rc::gen::container<std::vector<std::size_t>>(200, rc::gen::inRange<std::size_t>(1, 24));
}

TEST(resp_property, any_split_gives_back_the_commands_that_were_sent) {
  EXPECT_TRUE(rc::check([] {
    const auto sent = *rc::gen::scale(0.2, rc::gen::container<commands>(rc::gen::nonEmpty<resp::command>()));
    std::string bytes;
    for (const resp::command& command : sent)
      bytes += *rc::gen::arbitrary<bool>() ? as_array(command) : as_inline(command);
    const outcome result = parse(bytes, any_piece_sizes());
    RC_ASSERT(result.error.empty());
    RC_ASSERT(result.parsed == sent);
  }));
}

TEST(resp_property, any_split_of_damaged_input_gives_the_same_outcome_within_the_limits) {
  const resp::limits limits{.words = 3, .command_bytes = 12, .inline_bytes = 12};
  const std::vector<std::string> fragments = {"*1\r\n$1\r\na\r\n",
                                              "*2\r\n$2\r\nab\r\n$0\r\n\r\n",
                                              "a b\r\n",
                                              "*2\r\n$9\r\n123456789\r\n",
                                              "$4\r\nabcd\r\n",
                                              "*",
                                              "$",
                                              "\r\n",
                                              "\n",
                                              "\r",
                                              " ",
                                              "\"",
                                              "'",
                                              "\\",
                                              "x",
                                              "0",
                                              "1",
                                              "-",
                                              "\0"s};
  EXPECT_TRUE(rc::check([&] {
    std::string bytes;
    for (const auto& fragment : *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(fragments)))
      bytes += fragment;
    const outcome whole = parse(bytes, {}, limits);
    RC_ASSERT(parse(bytes, any_piece_sizes(), limits) == whole);
    RC_ASSERT(parse(bytes, std::vector<std::size_t>(bytes.size(), 1), limits) == whole);
    for (const resp::command& command : whole.parsed) {
      std::size_t size = 0;
      for (const std::string& word : command) size += word.size();
      RC_ASSERT(!command.empty());
      RC_ASSERT(command.size() <= limits.words);
      RC_ASSERT(size <= limits.command_bytes);
    }
  }));
}

}  // namespace
