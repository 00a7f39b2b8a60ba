// The logged calls, nested by thread. A call is logged after its callees, and must be written before them, so those in
// the window are kept until the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "profiler/export/perfetto/tracks.hpp"

namespace ldb::exporting::perfetto {

class call_tracks {
 public:
  call_tracks(canvas& page, analysis::call_timer& timer) : page_{page}, timer_{timer} {}

  void add(const trace::event& happened);
  void finish();

 private:
  struct call {
    trace::thread_id thread = trace::no_thread;
    std::size_t order = 0;  // of its return
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    analysis::time_split split{};
    trace::chain_id site = trace::no_chain;
    bool may_be_longer = false;
  };

  std::vector<std::span<call>> nest();
  void write_tree(std::span<call> tree);

  canvas& page_;
  analysis::call_timer& timer_;
  std::vector<call> calls_;
};

}  // namespace ldb::exporting::perfetto
