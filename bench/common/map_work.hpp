#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "bench/common/harness.hpp"

namespace bench {

inline constexpr int map_keys = 1000;

// Inserts, finds, visits and erases each key, and calls `after` with each step. The strings are too long to stand in
// their objects.
template <typename After>
[[gnu::noinline]] void fill_and_empty_map(After after) {
  constexpr std::size_t text_length = 40;
  constexpr int stride = 617;  // has no factor in common with map_keys, so it reaches every key, out of order
  std::map<int, std::string> texts;
  std::size_t characters = 0;
  for (int step = 0; step < map_keys; ++step) {
    texts.try_emplace(step * stride % map_keys, text_length, 'x');
    after(step);
  }
  for (int step = 0; step < map_keys; ++step) {
    if (const auto found = texts.find(step * stride % map_keys); found != texts.end())
      characters += found->second.size();
    after(step);
  }
  for (const auto& [key, text] : texts) {
    characters += text.size();
    after(key);
  }
  for (int step = 0; step < map_keys; ++step) {
    characters += texts.erase(step * stride % map_keys) * text_length;
    after(step);
  }
  verify(characters == std::size_t{3} * map_keys * text_length, "every key is met three times");
}

}  // namespace bench
