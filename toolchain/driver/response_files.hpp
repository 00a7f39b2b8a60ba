// Arguments in files, named as @FILE and quoted as GCC reads them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ldb::driver {

using words = std::vector<std::string>;

words split_words(std::string_view text);
std::string join_words(const words& arguments);

// Also within those files. As for GCC, an @ before anything but a readable file is an ordinary argument.
words expand_response_files(const words& arguments);

}  // namespace ldb::driver
