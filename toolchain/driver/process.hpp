// Running other programs. These throw failure if one cannot be started.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "toolchain/driver/response_files.hpp"

namespace ldb::driver {

// Gives the exit status, as a shell would. Arguments too long for the kernel go through a response file.
int run(const words& program, const words& arguments);

std::string output_of(const words& command);

// As the shell would find it.
std::optional<std::filesystem::path> find_program(const std::string& name);

}  // namespace ldb::driver
