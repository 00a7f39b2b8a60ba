// Every finished request of a trace, at about a dozen bytes each. Which of them are slow is known only once all have
// been seen, and a plain array of ten million would outweigh the rest of the analysis.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/format/event.hpp"
#include "profiler/format/varint.hpp"

namespace ldb::analysis {

enum class leg_kind : std::uint8_t {
  handled,     // by `thread`
  suspended,   // until `thread` took it up
  lost,        // events are missing, and it may have changed hands
  skipped,     // the same, on purpose
  taken_over,  // `thread` ended the leg, and nothing says when it got the request
};

// A part of a request's life. It starts where the one before it ends.
struct request_leg {
  leg_kind kind = leg_kind::handled;
  trace::thread_id thread = trace::no_thread;
  std::uint64_t duration_ns = 0;
};

struct finished_request {
  std::uint64_t id = 0;
  trace::name_id name = trace::no_name;
  trace::thread_id first_thread = trace::no_thread;
  std::uint64_t begin = 0;
  std::uint64_t waited_ns = 0;        // from arrival to `begin`; the arrival may lie before time zero
  std::uint64_t handler_ns = 0;       // from `begin` to the end: the sum of the legs
  std::uint64_t longest_turn_ns = 0;  // of its threads and their children; zero if all were short
  std::uint64_t weight = 1;           // its delay stands for that of so many requests
  std::vector<request_leg> legs{};    // none if its first thread handled all of it

  std::uint64_t latency_ns() const noexcept { return waited_ns + handler_ns; }
  std::uint64_t recorded_arrival() const noexcept { return begin > waited_ns ? begin - waited_ns : 0; }
  std::uint64_t end() const noexcept { return begin + handler_ns; }
};

class request_log {
 public:
  // Some hundreds of requests that ended one after another.
  struct chunk {
    std::uint64_t first_arrival = never;
    std::string bytes;

    template <typename Visit>
    void for_each(Visit visit) const {
      finished_request request;
      for (trace::payload_cursor cursor{bytes}; !cursor.at_end();) {
        decode(cursor, request);
        visit(std::as_const(request));
      }
    }
  };

  void add(const finished_request& request);  // in order of their ends

  const std::vector<chunk>& chunks() const noexcept { return chunks_; }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const chunk& each : chunks_) each.for_each(visit);
  }

 private:
  // Over the request before it.
  static void decode(trace::payload_cursor& whole, finished_request& request);

  std::vector<chunk> chunks_;
  finished_request last_;  // of the last chunk, without its legs
};

}  // namespace ldb::analysis
