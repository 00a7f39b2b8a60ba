#include "profiler/recorder/flight/dump.hpp"

#include "profiler/recorder/ledger.hpp"

namespace ldb::detail {

encoded_dump encode(flight_dump taken) {
  encoded_dump whole;
  std::string head;
  std::string tail;
  std::string* part = &head;
  trace::writer frame{[&](std::string_view block) { *part += block; }, taken.process};
  part = &tail;
  const bool hit_a_victim = taken.earlier_loss.end_time >= taken.first_arrival;
  frame.set_lost_events(taken.lost_events + (hit_a_victim ? taken.earlier_loss.events : 0));
  frame.finish(taken.end_time);

  head += taken.definitions + taken.mappings;
  if (taken.has_forgotten) {
    sort_told(taken.earlier);
    prologue front;
    front.add(taken.earlier);
    head += front.finish(taken.start_time, taken.losing_workers);
  }

  whole.pieces.push_back(std::make_shared<std::string>(std::move(head)));
  whole.pieces.insert(whole.pieces.end(), taken.blocks.begin(), taken.blocks.end());
  whole.pieces.push_back(std::make_shared<std::string>(std::move(tail)));
  for (const auto& piece : whole.pieces) whole.bytes += piece->size();
  return whole;
}

}  // namespace ldb::detail
