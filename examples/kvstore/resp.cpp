#include "resp.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace resp {
namespace {

constexpr std::size_t max_header_bytes = 32;  // room for any 64-bit number
constexpr std::size_t usual_words = 4;
constexpr std::string_view blanks = " \t\r";

constexpr std::string_view bad_word_count = "invalid multibulk length";
constexpr std::string_view bad_word_size = "invalid bulk length";
constexpr std::string_view too_many_words = "too many arguments";

char take_byte(std::string_view& bytes) {
  const char first = bytes.front();
  bytes.remove_prefix(1);
  return first;
}

template <typename Number>
std::optional<Number> whole_number(std::string_view digits, int base) {
  Number value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  return value;
}

// The number in "*12\r" or "$12\r".
std::optional<std::size_t> number_in_header(std::string_view line) {
  if (!line.ends_with('\r')) return std::nullopt;
  return whole_number<std::size_t>(line.substr(1, line.size() - 2), 10);
}

// What follows a backslash between double quotes.
char take_escape(std::string_view& text) {
  const char letter = take_byte(text);
  if (letter == 'x' && text.size() >= 2) {
    if (const auto byte = whole_number<unsigned char>(text.substr(0, 2), 16)) {
      text.remove_prefix(2);
      return static_cast<char>(*byte);
    }
  }
  const std::size_t index = std::string_view{"nrtba"}.find(letter);
  return index == std::string_view::npos ? letter : "\n\r\t\b\a"[index];
}

bool at_word_end(std::string_view text) { return text.empty() || blanks.find(text.front()) != std::string_view::npos; }

// Gives nothing if a quote is left open, or closes before the word ends.
std::optional<std::string> take_inline_word(std::string_view& text) {
  std::string word;
  while (!at_word_end(text) && text.front() != '"' && text.front() != '\'') word += take_byte(text);
  if (at_word_end(text)) return word;

  const char quote = take_byte(text);
  while (!text.empty()) {
    const char byte = take_byte(text);
    if (byte == quote) return at_word_end(text) ? std::optional{std::move(word)} : std::nullopt;
    const bool escapes = byte == '\\' && !text.empty() && (quote == '"' || text.front() == quote);
    word += escapes ? take_escape(text) : byte;
  }
  return std::nullopt;
}

void add_line(std::string& replies, char type, std::string_view text) {
  replies += type;
  replies += text;
  replies += "\r\n";
}

}  // namespace

std::optional<command> parser::next(std::string_view& bytes) {
  while (!bytes.empty()) {
    switch (state_) {
      case expecting::first_byte:
        state_ = bytes.front() == '*' ? expecting::word_count : expecting::inline_line;
        break;
      case expecting::inline_line:
        read_inline_line(bytes);
        break;
      case expecting::word_count:
        read_word_count(bytes);
        break;
      case expecting::word_size:
        read_word_size(bytes);
        break;
      case expecting::word:
        read_word(bytes);
        break;
      case expecting::carriage_return:
        read_word_end(bytes, '\r', expecting::line_feed);
        break;
      case expecting::line_feed:
        read_word_end(bytes, '\n', words_left_ > 0 ? expecting::word_size : expecting::first_byte);
        break;
      case expecting::nothing:
        return std::nullopt;
    }
    // Blank lines and empty arrays are passed over, as Redis does.
    if (state_ == expecting::first_byte && !words_.empty()) return std::exchange(words_, {});
  }
  return std::nullopt;
}

void parser::read_inline_line(std::string_view& bytes) {
  const auto line = read_line(bytes, limits_.inline_bytes, "too big inline request");
  if (!line) return;
  for (std::string_view rest = *line; rest.find_first_not_of(blanks) != std::string_view::npos;) {
    rest.remove_prefix(rest.find_first_not_of(blanks));
    auto word = take_inline_word(rest);
    if (!word) return fail("unbalanced quotes in request");
    if (words_.size() == limits_.words) return fail(too_many_words);
    words_.push_back(std::move(*word));
  }
  state_ = expecting::first_byte;
}

void parser::read_word_count(std::string_view& bytes) {
  const auto line = read_line(bytes, max_header_bytes, bad_word_count);
  if (!line) return;
  const auto count = number_in_header(*line);
  if (!count) return fail(bad_word_count);
  if (*count > limits_.words) return fail(too_many_words);
  words_left_ = *count;
  words_.reserve(std::min(*count, usual_words));
  command_bytes_left_ = limits_.command_bytes;
  state_ = *count > 0 ? expecting::word_size : expecting::first_byte;
}

void parser::read_word_size(std::string_view& bytes) {
  if (line_.empty() && bytes.front() != '$') return fail("expected '$'");
  const auto line = read_line(bytes, max_header_bytes, bad_word_size);
  if (!line) return;
  const auto size = number_in_header(*line);
  if (!size) return fail(bad_word_size);
  if (*size > command_bytes_left_) return fail("command too large");
  command_bytes_left_ -= *size;
  word_bytes_left_ = *size;
  --words_left_;
  words_.emplace_back();
  state_ = expecting::word;
}

void parser::read_word(std::string_view& bytes) {
  const std::string_view piece = bytes.substr(0, word_bytes_left_);
  bytes.remove_prefix(piece.size());
  words_.back() += piece;
  word_bytes_left_ -= piece.size();
  if (word_bytes_left_ == 0) state_ = expecting::carriage_return;
}

void parser::read_word_end(std::string_view& bytes, char wanted, expecting then) {
  if (take_byte(bytes) != wanted) return fail("expected CRLF after a bulk string");
  state_ = then;
}

// Gives the line, without its line feed, once it is whole. It lasts until the next call.
std::optional<std::string_view> parser::read_line(std::string_view& bytes, std::size_t max_bytes,
                                                  std::string_view too_long) {
  const std::string_view piece = bytes.substr(0, bytes.find('\n'));
  if (line_.size() + piece.size() > max_bytes) {
    fail(too_long);
    return std::nullopt;
  }
  const bool is_whole = piece.size() < bytes.size();
  bytes.remove_prefix(piece.size() + (is_whole ? 1 : 0));
  if (is_whole && line_.empty()) return piece;
  line_ += piece;
  if (!is_whole) return std::nullopt;
  return joined_line_ = std::exchange(line_, {});
}

void parser::fail(std::string_view why) {
  error_ = why;
  state_ = expecting::nothing;
  words_ = command{};
}

void add_status(std::string& replies, std::string_view status) { add_line(replies, '+', status); }

void add_error(std::string& replies, std::string_view message) {
  // A line break would end this reply early, and the rest would pass for the next one.
  const auto unprintable = [](char byte) { return byte < ' ' || byte > '~'; };
  std::string line = "ERR " + std::string{message};
  std::ranges::replace_if(line, unprintable, '?');
  add_line(replies, '-', line);
}

void add_integer(std::string& replies, std::size_t value) { add_line(replies, ':', std::to_string(value)); }

void add_string(std::string& replies, std::string_view value) {
  add_line(replies, '$', std::to_string(value.size()));
  replies += value;
  replies += "\r\n";
}

void add_null(std::string& replies) { add_line(replies, '$', "-1"); }

void add_array(std::string& replies, std::size_t count) { add_line(replies, '*', std::to_string(count)); }

}  // namespace resp
