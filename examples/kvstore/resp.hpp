// RESP, the protocol of Redis: commands in, replies out. Nothing here knows of sockets or threads.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace resp {

// The name, then the arguments. Never empty.
using command = std::vector<std::string>;

struct limits {
  std::size_t words = 64 << 10;          // in one command
  std::size_t command_bytes = 16 << 20;  // in all the words of an array
  std::size_t inline_bytes = 64 << 10;   // in the line of an inline command, before its line feed
};

// Finds the commands in one connection's bytes, which may arrive in pieces of any size. A command has either form:
//
//   array    *2\r\n$3\r\nGET\r\n$3\r\nkey\r\n
//   inline   SET key "two words"\r\n
//
// 1. The outcome does not depend on where the pieces were cut.
// 2. A new piece never sends it back over the earlier ones, so bytes that trickle in cost linear time.
// 3. An announced size is checked at once, but memory is taken only as the bytes come.
class parser {
 public:
  explicit parser(limits allowed = {}) : limits_{allowed} {}

  // Removes bytes from the front until they complete a command. Gives nothing once they run out, or after an error.
  std::optional<command> next(std::string_view& bytes);

  // Empty while all is well. An error is final, because there is no telling where the next command starts.
  std::string_view error() const { return error_; }

 private:
  enum class expecting { first_byte, inline_line, word_count, word_size, word, carriage_return, line_feed, nothing };

  void read_inline_line(std::string_view& bytes);
  void read_word_count(std::string_view& bytes);
  void read_word_size(std::string_view& bytes);
  void read_word(std::string_view& bytes);
  void read_word_end(std::string_view& bytes, char wanted, expecting then);
  std::optional<std::string_view> read_line(std::string_view& bytes, std::size_t max_bytes, std::string_view too_long);
  void fail(std::string_view why);

  limits limits_;
  expecting state_ = expecting::first_byte;
  std::string line_;         // the part of a line that has come so far
  std::string joined_line_;  // the last one that came in pieces
  command words_;
  std::size_t words_left_ = 0;
  std::size_t word_bytes_left_ = 0;
  std::size_t command_bytes_left_ = 0;
  std::string_view error_;
};

// Each appends one reply.
void add_status(std::string& replies, std::string_view status);
void add_error(std::string& replies, std::string_view message);  // which may quote a client's bytes
void add_integer(std::string& replies, std::size_t value);
void add_string(std::string& replies, std::string_view value);
void add_null(std::string& replies);
void add_array(std::string& replies, std::size_t count);  // the next `count` replies are its elements

}  // namespace resp
