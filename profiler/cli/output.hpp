// Writing results and errors. A write that fails is an error, even on the standard output.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace ldb::cli {

// Its text names what failed and why. It is made printable when it is shown.
class command_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

command_error system_failure(const std::string& what, int error_number);

class owned_descriptor {
 public:
  explicit owned_descriptor(int number) noexcept : number_{number} {}
  ~owned_descriptor();
  owned_descriptor(const owned_descriptor&) = delete;
  owned_descriptor& operator=(const owned_descriptor&) = delete;

  int get() const noexcept { return number_; }

 private:
  int number_;
};

// These throw command_error.
void write_all(int descriptor, std::string_view bytes, const std::string& name);
void write_file(const std::string& path, std::string_view bytes);
void print(std::string_view text);

bool is_terminal(int descriptor);
bool wants_colour(int descriptor);  // on a terminal, unless NO_COLOR is set

// A line on the standard error.
void complain(std::string_view message);

}  // namespace ldb::cli
