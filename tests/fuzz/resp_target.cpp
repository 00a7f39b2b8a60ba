// kvstore's parser keeps to its limits, does not care where the bytes were cut, and reads what the server writes.
#include "examples/kvstore/resp.hpp"
#include "tests/fuzz/target.hpp"

namespace ldb::fuzz {
namespace {

// A short input can reach these.
constexpr resp::limits tight_limits{.words = 4, .command_bytes = 24, .inline_bytes = 24};

struct conversation {
  std::vector<resp::command> commands;
  std::string error;

  friend bool operator==(const conversation&, const conversation&) = default;
};

// Each piece has memory of its own, so that the sanitizer sees a read past it, or a view that outlives it.
conversation parse_commands(std::string_view input, resp::limits allowed, std::size_t longest_piece = 0) {
  detail::fast_random random = random_from(input);
  resp::parser parser{allowed};
  conversation heard;
  while (!input.empty()) {
    const std::string_view next = longest_piece == 0 ? input : input.substr(0, 1 + pick(random, longest_piece));
    input.remove_prefix(next.size());
    const std::vector<char> piece{next.begin(), next.end()};
    std::string_view rest{piece.data(), piece.size()};
    while (auto command = parser.next(rest)) {
      require(heard.error.empty(), "an error is final");
      heard.commands.push_back(std::move(*command));
    }
    heard.error = parser.error();
    require(rest.empty() || !heard.error.empty(), "only an error leaves bytes unread");
  }
  return heard;
}

conversation parse_every_way(std::string_view input, resp::limits allowed) {
  conversation whole = parse_commands(input, allowed);
  require(parse_commands(input, allowed, 1) == whole && parse_commands(input, allowed, 16) == whole,
          "the outcome does not depend on where the pieces were cut");
  for (const resp::command& words : whole.commands) {
    std::size_t bytes = 0;
    for (const std::string& word : words) bytes += word.size();
    require(!words.empty() && words.size() <= allowed.words && bytes <= allowed.command_bytes,
            "a command keeps to the limits");
  }
  return whole;
}

bool run_resp(std::string_view input) {
  parse_every_way(input, tight_limits);
  const conversation heard = parse_every_way(input, {});

  std::string written;
  for (const resp::command& words : heard.commands) {
    resp::add_array(written, words.size());
    for (const std::string& word : words) resp::add_string(written, word);
  }
  require(parse_commands(written, {}) == conversation{heard.commands, ""}, "commands survive being written as arrays");

  std::string reply;
  resp::add_error(reply, input);
  require(reply.find_first_of("\r\n") == reply.size() - 2, "an error that quotes the client is one line");
  return heard.error.empty();
}

std::vector<std::string> resp_seeds() {
  return {"*3\r\n$3\r\nSET\r\n$3\r\nkey\r\n$0\r\n\r\n*2\r\n$3\r\nGET\r\n$3\r\nkey\r\n", "*0\r\n\r\nPING\n",
          "SET \"two\\x20words\\n\" 'it\\'s'\r\n", "*65536\r\n$16777216\r\nunfinished"};
}

}  // namespace

const target resp_target{"resp", run_resp, resp_seeds};

}  // namespace ldb::fuzz
