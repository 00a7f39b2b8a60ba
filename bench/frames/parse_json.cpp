#include <nlohmann/json.hpp>
#include <string>

#include "bench/common/harness.hpp"
#include "bench/frames/in_turns.hpp"
#include "bench/frames/workloads.hpp"

namespace bench {

void parse_json(benchmark::State& state) {
  constexpr std::size_t records = 200;
  std::string text = "[";
  for (std::size_t index = 0; index < records; ++index) {
    const std::string number = std::to_string(index);
    text.append(index == 0 ? "" : ",").append(R"({"id":)").append(number).append(R"(,"name":"customer number )");
    text.append(number).append(R"(","active":true,"score":12.5,"tags":["a","bb",null],"at":{"x":1,"y":-2}})");
  }
  text += ']';

  time_in_turns(state, 1, [&] {
    const nlohmann::json parsed = nlohmann::json::parse(text);
    verify(parsed.size() == records && parsed.back()["id"] == records - 1, "every record is parsed");
  });
}

}  // namespace bench
