#include "commands.hpp"

#include <algorithm>
#include <cstddef>
#include <limits>

namespace {

constexpr std::size_t any_number = std::numeric_limits<std::size_t>::max();
constexpr std::size_t max_quoted_bytes = 64;

struct command_form {
  std::string_view name;
  std::size_t min_arguments;
  std::size_t max_arguments;
};

constexpr command_form forms[] = {
    {"GET", 1, 1},
    {"SET", 2, 2},
    {"DEL", 1, any_number},
    {"PING", 0, 1},
    {"ECHO", 1, 1},              // redis-cli --pipe ends with one
    {"CONFIG", 2, 2},            // redis-benchmark warns unless it can read two settings
    {"COMMAND", 0, any_number},  // redis-cli asks for help texts
};

bool spells(std::string_view word, std::string_view capitals) {
  return std::ranges::equal(word, capitals, {},
                            [](char letter) { return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter; });
}

const command_form* find_form(std::string_view word) {
  for (const command_form& form : forms) {
    if (spells(word, form.name)) return &form;
  }
  return nullptr;
}

void answer_config(const resp::command& command, std::string& replies) {
  if (!spells(command[1], "GET")) return resp::add_error(replies, "only CONFIG GET is supported");
  const std::string& setting = command[2];
  if (!spells(setting, "SAVE") && !spells(setting, "APPENDONLY")) return resp::add_array(replies, 0);
  resp::add_array(replies, 2);
  resp::add_string(replies, setting);
  resp::add_string(replies, spells(setting, "SAVE") ? "" : "no");
}

}  // namespace

std::string_view identify(const resp::command& command) {
  const command_form* form = find_form(command[0]);
  const std::size_t arguments = command.size() - 1;
  const bool valid = form != nullptr && arguments >= form->min_arguments && arguments <= form->max_arguments;
  return valid ? form->name : "invalid";
}

void answer_without_store(std::string_view name, const resp::command& command, std::string& replies) {
  if (name == "PING" && command.size() == 1) return resp::add_status(replies, "PONG");
  if (name == "PING" || name == "ECHO") return resp::add_string(replies, command[1]);
  if (name == "CONFIG") return answer_config(command, replies);
  if (name == "COMMAND") return resp::add_array(replies, 0);

  const std::string quoted = "'" + command[0].substr(0, max_quoted_bytes) + "'";
  if (find_form(command[0]) == nullptr) return resp::add_error(replies, "unknown command " + quoted);
  resp::add_error(replies, "wrong number of arguments for " + quoted + " command");
}
