// Opening a trace, and reading the values of options.
#pragma once

#include <chrono>
#include <cstdint>
#include <fstream>
#include <istream>
#include <optional>
#include <string>
#include <string_view>

#include "profiler/cli/output.hpp"
#include "profiler/format/reader.hpp"

namespace ldb::cli {

// On a terminal, it shows how far it has been read once that takes a while.
class trace_file : public std::filebuf {
 public:
  explicit trace_file(const std::string& path);  // throws command_error
  trace_file(const trace_file&) = delete;
  ~trace_file() override;

 private:
  std::streamsize xsgetn(char* bytes, std::streamsize count) override;
  pos_type seekpos(pos_type position, std::ios::openmode mode) override;

  std::uintmax_t size_ = 0;  // zero if no progress is shown
  std::uintmax_t read_ = 0;
  unsigned pass_ = 1;
  bool has_shown_ = false;
  std::chrono::steady_clock::time_point next_showing_;
};

// Gives what `analyse` makes of the file.
template <typename Analyse>
auto with_trace(const std::string& path, Analyse analyse) {
  trace_file file{path};
  std::istream input{&file};
  try {
    return analyse(input);
  } catch (const trace::format_error& error) {
    throw command_error{path + ' ' + error.what()};
  }
}

// These throw command_error.
void require_file(std::istream& input, const std::string& path);
void refuse_to_overwrite(const std::string& trace, const std::string& output);
std::uint64_t parse_nanoseconds(std::string_view option, const std::string& text);
std::size_t parse_limit(const std::optional<std::string>& text, std::size_t usual);
std::uint64_t parse_request_id(const std::string& text);

}  // namespace ldb::cli
