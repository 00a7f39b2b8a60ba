#pragma once

#include <cstdint>
#include <string>

#include "tests/profiler/script.hpp"

namespace ldb::test {

// A request waits from 100 µs to 5,000 µs for a lock that snapshot() holds. Gives the request's id.
inline std::uint64_t tell_of_long_hold(script& story, const std::string& lock = "db",
                                       const std::string& function = "snapshot") {
  const thread_id holder = story.at(10).start("snapshotter", 0);
  const trace::chain_id taken_at = story.site({function, "background"});
  story.acquire(holder, lock, taken_at);
  const thread_id client = story.at(90).start("client", 1);
  const std::uint64_t request = story.at(100).begin(client, "SET");
  story.wait_for(client, lock, story.site({"handler"}));
  story.at(5000).release(holder, lock).wake(client, holder).run(client, 1).stop(holder, reason::sleep, taken_at);
  story.acquire(client, lock, story.site({"handler"}));
  story.at(5010).release(client, lock).end(client, request).at(5020).stop(client, reason::exit).at(6000);
  return request;
}

}  // namespace ldb::test
