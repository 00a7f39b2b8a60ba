// A service with its clients, for `ldbprof diff` to compare with itself.
//
//   PROGRAM SEED [STAGE]      the seed varies the requests, and that stage does 30% more of its work
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ldb/ldb.hpp>
#include <random>
#include <string_view>
#include <vector>

// For a build that times no calls.
#ifdef BENCH_ZONES
#define BENCH_STAGE LDB_ZONE_FUNCTION
#else
#define BENCH_STAGE static_cast<void>(0)
#endif

namespace bench::diff {

inline constexpr int requests_in_a_run = 500;
inline constexpr int handler_threads = 4;
inline constexpr double planted_factor = 1.3;

inline std::string_view planted_stage;
inline volatile std::uint64_t sink;

struct job {
  std::size_t command = 0;
  double size = 1;  // of a typical request
  std::uint32_t seed = 0;
};

struct command {
  const char* name;
  void (*handle)(const job&);
};

[[gnu::always_inline]] inline std::size_t items_for(std::string_view stage, const job& work, double typical) {
  return static_cast<std::size_t>(typical * work.size * (stage == planted_stage ? planted_factor : 1));
}

inline void serve(ldb::channel<job>& jobs, const std::vector<command>& commands) {
  while (const auto work = jobs.receive()) {
    const ldb::request request{commands[work->command].name};
    commands[work->command].handle(*work);
  }
}

inline int run_service(int count, char** words, const std::vector<command>& commands) {
  if (count < 2) {
    std::fprintf(stderr, "usage: %s SEED [STAGE]\n", words[0]);
    return 2;
  }
  std::mt19937 random{static_cast<std::uint32_t>(std::strtoul(words[1], nullptr, 10))};
  planted_stage = count > 2 ? words[2] : "";
  return ldb::run([&] {
    ldb::channel<job> jobs{2};
    ldb::scope handlers;
    for (int each = 0; each < handler_threads; ++each) handlers.spawn([&] { serve(jobs, commands); });
    std::uniform_real_distribution<double> sizes{0.8, 1.2};
    int sent = 0;
    while (sent < requests_in_a_run &&
           jobs.send({random() % commands.size(), sizes(random), static_cast<std::uint32_t>(random())}))
      ++sent;
    jobs.close();
    handlers.join();
    return sent == requests_in_a_run ? 0 : 1;
  });
}

}  // namespace bench::diff
