// The files in page/, as the build embeds them.
#pragma once

#include <string_view>

namespace ldb::exporting::html {

extern const std::string_view page_markup;  // with the slots {{style}}, {{data}} and {{script}}, in that order
extern const std::string_view page_style;
extern const std::string_view page_script;

}  // namespace ldb::exporting::html
