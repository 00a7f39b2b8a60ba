// Says what a thread was doing by itself: which code it ran or waited in, and when the kernel kept it from running.
//
// Calls, holds and requests cut a turn into pieces whose edges are known. Inside a piece, each instant goes to the
// nearest sample. A piece without one goes to its call or its hold, whichever began later; and failing those, to the
// nearest sample of the turn.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "profiler/analysis/tail/replay.hpp"
#include "profiler/analysis/tail/request_scan.hpp"

namespace ldb::analysis {

struct placed_call {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  trace::chain_id site = trace::no_chain;
  place_id place = no_place;
};

struct code_piece {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  culprit who{};
  bool is_descheduled = false;  // then `who` is empty
  bool is_sampled = false;
};

// It keeps pointers into the history, so it lasts only while that does not change.
class code_reader {
 public:
  code_reader(const replay& history, const request_scan& scan, place_table& places)
      : history_{history}, scan_{scan}, places_{places} {}

  // For a part of a segment that is running, waiting or a pause. The pieces are valid until the next call.
  const std::vector<code_piece>& read(const thread_track& thread, const thread_segment& segment, std::uint64_t from,
                                      std::uint64_t to);

  // In order of their ends.
  const std::vector<placed_call>& calls_of(const thread_track& thread) { return laid_out(thread).calls; }

 private:
  struct call_segment {
    std::uint64_t start = 0;
    const placed_call* deepest = nullptr;
  };

  struct call_layout {
    std::vector<placed_call> calls;
    std::vector<call_segment> segments;
  };

  // A piece, of which the part from `from` to `to` is wanted.
  struct cut {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t from = 0;
    std::uint64_t to = 0;
  };

  const call_layout& laid_out(const thread_track& thread);
  std::uint64_t birth_of(const thread_track& thread, const returned_call& call, std::uint64_t first_return) const;
  bool may_owe_its_length_to_a_sample(const thread_track& thread, const returned_call& call) const;
  place_id callers_at(const thread_track& thread, std::uint64_t time);

  void read_wait(const thread_segment& wait, culprit who, std::uint64_t from, std::uint64_t to);
  void read_running(const thread_track& thread, const thread_segment& segment, trace::chain_id hold, const culprit& who,
                    cut context);
  bool read_samples(trace::thread_id thread, std::uint16_t worker, const culprit& who, cut piece);

  const replay& history_;
  const request_scan& scan_;
  place_table& places_;
  std::unordered_map<trace::thread_id, call_layout> layouts_;
  std::vector<code_piece> pieces_;
};

}  // namespace ldb::analysis
