// Where traces go.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/file.hpp"

namespace ldb::detail {

// The program may change its folder later.
std::filesystem::path absolute_path(const std::filesystem::path& path);

// As short as it can be from the present folder.
std::string shown_path(const std::filesystem::path& path);

// `chosen` may be empty, or a folder. The result is absolute.
std::filesystem::path trace_path(const std::string& chosen);

// "run.ldb" gives "run.2.ldb".
std::filesystem::path numbered_path(std::filesystem::path path, std::uint64_t number);

// Empties the file. If another process records to it, as a parent with the same LDB_OUTPUT may, it changes `path` to
// one with the process id in it. On failure errno is set.
unique_fd open_trace(std::filesystem::path& path);

}  // namespace ldb::detail
