// A timeline as Perfetto would read it. Unlike Perfetto, this fails the test if slices overlap or a flow lacks an end.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profiler/export/perfetto/timeline.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {

struct imported_slice {
  std::string track;
  std::string name;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::size_t depth = 0;
  bool is_instant = false;
  std::map<std::string, std::string> arguments{};
};

struct imported {
  explicit imported(script& story, const exporting::perfetto::selection& wanted = {});

  // Times are in microseconds.
  std::string on(const std::string& track) const;  // without its instants: "outer 0-9, >inner 2-3"
  std::string flows() const;                       // "wake 5 > client 7"
  const imported_slice& named(const std::string& name) const;

  std::vector<imported_slice> slices;  // by start
  std::map<std::uint64_t, std::string> tracks;
  std::map<std::string, std::string> counters;  // "0=1 5=0 "
  std::vector<std::string> notes;

 private:
  struct decoder;

  std::map<std::uint64_t, imported_slice> flow_sources_;
  std::map<std::uint64_t, imported_slice> flow_targets_;
};

}  // namespace ldb::test
