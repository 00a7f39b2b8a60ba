// Header-only libraries, which ldb-c++ compiles along with the program. Both recurse as deep as their input goes.
#include <nlohmann/json.hpp>
#include <regex>
#include <string>

#include "tests/linked/harness.hpp"

namespace ldb::test {
namespace {

using nlohmann::json;

CASE(parses_and_prints_json) {
  const std::string text =
      R"({"list":[1,-2.5,1e+300,null,true],"nested":)" + std::string(60, '[') + R"("é\n")" + std::string(60, ']') + "}";
  const json parsed = json::parse(text, [](int, json::parse_event_t event, json&) {
    if (event == json::parse_event_t::key) park();
    return true;
  });
  REQUIRE(parsed.at("list").at(1) == -2.5);
  REQUIRE(json(parsed).dump() == text);
}

CASE(catches_an_error_in_json) {
  try {
    REQUIRE(json::parse("[[[1,]]]").is_null());
  } catch (const json::parse_error& error) {
    REQUIRE(error.byte == 6);
  }
}

CASE(matches_regular_expressions) {
  const std::regex address{R"((\w+)@((?:[a-z]+\.)+(?:org|com)))"};
  REQUIRE(std::regex_replace("to ann@mail.example.org, bo@c.com", address, "$2/$1") ==
          "to mail.example.org/ann, c.com/bo");
  try {
    REQUIRE(std::regex{"((((a)))"}.mark_count() == 0);
  } catch (const std::regex_error& error) {
    REQUIRE(error.code() == std::regex_constants::error_paren);
  }
}

// libstdc++ recurses for each character. The longest of these overflows a kernel thread's stack of 8 MiB.
CASE(matches_a_long_text) {
  REQUIRE(std::regex_match(std::string(depth() == 0 ? 100'000 : 100, 'a') + 'c', std::regex{"(a|b)*c"}));
}

}  // namespace
}  // namespace ldb::test
