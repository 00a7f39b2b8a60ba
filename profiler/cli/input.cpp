#include "profiler/cli/input.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <filesystem>

#include "base/quantity.hpp"

namespace ldb::cli {
namespace {

constexpr std::chrono::milliseconds quiet_time{500};
constexpr std::chrono::milliseconds showing_period{100};

}  // namespace

trace_file::trace_file(const std::string& path) : next_showing_{std::chrono::steady_clock::now() + quiet_time} {
  std::error_code error;  // opening the file meets the same one
  if (std::filesystem::is_directory(path, error))
    throw command_error{path + " is a directory; name the trace in it, such as PROGRAM.PID.ldb"};
  if (open(path, std::ios::in | std::ios::binary) == nullptr) throw system_failure("cannot open " + path, errno);
  if (const std::uintmax_t size = std::filesystem::file_size(path, error); !error && is_terminal(STDERR_FILENO))
    size_ = size;
}

trace_file::~trace_file() {
  if (has_shown_) std::fputs("\r\x1b[K", stderr);
}

std::streamsize trace_file::xsgetn(char* bytes, std::streamsize count) {
  const std::streamsize got = std::filebuf::xsgetn(bytes, count);
  read_ += static_cast<std::uintmax_t>(got);
  if (size_ != 0 && std::chrono::steady_clock::now() >= next_showing_) {
    next_showing_ = std::chrono::steady_clock::now() + showing_period;
    has_shown_ = true;
    std::fprintf(stderr, "\rReading the trace, pass %u: %ju%%\x1b[K", pass_, std::min(read_, size_) * 100 / size_);
  }
  return got;
}

trace_file::pos_type trace_file::seekpos(pos_type position, std::ios::openmode mode) {
  if (read_ > 0) ++pass_;
  read_ = 0;
  return std::filebuf::seekpos(position, mode);
}

void require_file(std::istream& input, const std::string& path) {
  if (!input.seekg(0)) throw command_error{path + " is a pipe, and this command reads it twice; save it to a file"};
}

void refuse_to_overwrite(const std::string& trace, const std::string& output) {
  std::error_code ignored;  // an output that does not exist yet is not the trace
  if (std::filesystem::equivalent(trace, output, ignored))
    throw command_error{output + " is the trace itself; name another file to write"};
}

std::uint64_t parse_nanoseconds(std::string_view option, const std::string& text) {
  const auto duration = detail::parse_duration(text);
  if (!duration)
    throw command_error{std::string{option} + " \"" + text + "\" is not a duration. Use " +
                        std::string{detail::duration_forms}};
  return static_cast<std::uint64_t>(duration->count());
}

std::size_t parse_limit(const std::optional<std::string>& text, std::size_t usual) {
  if (!text) return usual;
  std::size_t rows = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), rows);
  if (error != std::errc{} || end != text->data() + text->size())
    throw command_error{"--limit \"" + *text + "\" is not a number of rows. Use 0 for all"};
  return rows == 0 ? SIZE_MAX : rows;
}

std::uint64_t parse_request_id(const std::string& text) {
  std::string digits = text;
  std::erase_if(digits, [](char letter) { return letter == ',' || letter == '#' || letter == ' '; });
  std::uint64_t id = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), id);
  if (error != std::errc{} || end != digits.data() + digits.size())
    throw command_error{"--request \"" + text + "\" is not a request's number. The report's last line has one"};
  return id;
}

}  // namespace ldb::cli
