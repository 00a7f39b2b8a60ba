// Every finished request of a trace, at about a dozen bytes each. Which of them are slow is known only once all have
// been seen, and a plain array of ten million would outweigh the rest of the analysis.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/format/event.hpp"

namespace ldb::analysis {

enum class leg_kind : std::uint8_t {
  handled,    // by `thread`
  suspended,  // between two threads
  lost,       // events are missing, and it may have changed hands
  untracked,  // another thread ended it, and nothing says when that one took it over
};

// A part of a request's life. It starts where the one before it ends.
struct request_leg {
  leg_kind kind = leg_kind::handled;
  trace::thread_id thread = trace::no_thread;
  std::uint64_t duration_ns = 0;
};

struct finished_request {
  trace::name_id name = trace::no_name;
  trace::thread_id first_thread = trace::no_thread;
  std::uint64_t begin = 0;
  std::uint64_t waited_ns = 0;   // from arrival to `begin`; the arrival may lie before time zero
  std::uint64_t handler_ns = 0;  // from `begin` to the end: the sum of the legs
  std::uint64_t running_ns = 0;  // the part of that in which its thread ran
  std::vector<request_leg> legs;

  std::uint64_t latency_ns() const noexcept { return waited_ns + handler_ns; }
  std::uint64_t recorded_arrival() const noexcept { return begin > waited_ns ? begin - waited_ns : 0; }
};

class request_log {
 public:
  using visitor = std::function<void(const finished_request&)>;

  void add(const finished_request& request);  // in order of their ends

  void for_each(const visitor& visit) const { for_each_near(0, never, visit); }

  // Visits every request whose life touches the span, and some of their neighbours.
  void for_each_near(std::uint64_t from, std::uint64_t to, const visitor& visit) const;

 private:
  struct chunk {
    std::uint64_t first_arrival = never;
    std::uint64_t last_end = 0;
    std::uint64_t last_begin = 0;
    std::string bytes;
  };

  std::vector<chunk> chunks_;
};

}  // namespace ldb::analysis
