#include "profiler/recorder/flight/history.hpp"

#include "profiler/format/event_decoder.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t bytes_beside_a_block = 128;

}  // namespace

void flight_history::write(std::string_view block) {
  using enum trace::block_type;
  const trace::block_type type = trace::type_of_block(block);
  if (type == modules || type == names || type == chains) definitions_ += block;
  if (type != events && type != zones && type != samples && type != mappings) return;

  blocks_.push_back({std::make_shared<const std::string>(block), lost_events_});
  if (follower_ != nullptr) follower_->blocks.push_back(blocks_.back().bytes);
  bytes_followed_ += block.size();
  for (bytes_ += block.size() + bytes_beside_a_block; bytes_ > most_bytes_ && blocks_.size() > 1;) forget_oldest();
}

void flight_history::forget_oldest() {
  const std::string_view block = *blocks_.front().bytes;
  if (trace::type_of_block(block) == trace::block_type::mappings) mappings_ = block;
  if (trace::type_of_block(block) == trace::block_type::events) {
    trace::payload_cursor payload{block.substr(trace::block_header_bytes)};
    start_time_ = payload.number();
    payload.number();
    trace::decode_events(payload.rest(), start_time_, {}, [&](const trace::event& each) {
      ledger_.add(each);
      if (each.kind == trace::event_kind::loss_end) [[unlikely]]
        last_loss_ = {each.time, each.object};
    });
    lost_before_ = blocks_.front().lost_events;
    has_forgotten_ = true;
  }
  bytes_ -= block.size() + bytes_beside_a_block;
  blocks_.pop_front();
}

flight_dump flight_history::begin_dump() {
  flight_dump taken;
  taken.mappings = mappings_;
  taken.has_forgotten = has_forgotten_;
  taken.earlier = ledger_.tell(0);
  std::erase_if(taken.earlier, [](const trace::event& each) { return each.kind == trace::event_kind::details_lost; });
  taken.losing_workers = ledger_.losing_workers();
  taken.start_time = start_time_;
  taken.earlier_loss = last_loss_;
  taken.lost_events = lost_before_;  // until it is finished
  for (const kept_block& each : blocks_) taken.blocks.push_back(each.bytes);
  return taken;
}

void flight_history::follow(flight_dump& begun) noexcept {
  follower_ = &begun;
  bytes_followed_ = 0;
}

void flight_history::finish_dump(flight_dump& begun, std::uint64_t now) {
  if (follower_ == &begun) follower_ = nullptr;
  begun.definitions = definitions_;
  begun.end_time = now;
  begun.lost_events = lost_events_ - begun.lost_events;
}

}  // namespace ldb::detail
