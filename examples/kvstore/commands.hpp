// Which commands there are, and the answers to those that do not touch the store.
#pragma once

#include <string>
#include <string_view>

#include "resp.hpp"

// The command's name in capitals, or "invalid" if it is unknown or has the wrong number of arguments. The profiler
// keeps figures for each name of a request, so a client must not be able to make names up.
std::string_view identify(const resp::command& command);

// For every `name` from identify() but GET, SET and DEL.
void answer_without_store(std::string_view name, const resp::command& command, std::string& replies);
