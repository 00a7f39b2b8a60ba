#include "profiler/export/perfetto/tracks.hpp"

#include <fmt/core.h>

#include "profiler/export/text.hpp"

namespace ldb::exporting::perfetto {
namespace {

constexpr std::int32_t tracks_per_thread = 3;

thread_tracks make_thread_tracks(canvas& page, const std::string& name, std::size_t place, std::size_t lanes) {
  const std::int32_t rank = static_cast<std::int32_t>(place) * tracks_per_thread;
  return {{page.packets, name, &page.threads, rank},
          {{page.packets, name + ": calls", &page.threads, rank + 1}, lanes},
          {{page.packets, name + ": zones", &page.threads, rank + 2}, lanes}};
}

std::string program_title(const trace::process_info& process) {
  return fmt::format("{} {}", printable_name(process.program), process.process_id);
}

}  // namespace

track_id lazy_track::declare() const {
  return packets_->add_track(name_, parent_ != nullptr ? parent_->id() : no_track, rank_, is_counter_);
}

// The lane that fell free last, which leaves the longer gaps to longer slices.
track_id lane_set::take(std::uint64_t start) {
  if (auto after = free_.upper_bound(start); after != free_.begin()) return free_.extract(--after).mapped();
  if (unopened_ == 0) return no_track;
  --unopened_;
  return pattern_.declare();
}

void counter::set(std::uint64_t time, std::uint64_t value) {
  if (time > since_ && value_ != written_ && time > shown_.from && since_ <= shown_.to)
    packets_.count(track_.id(), std::max(since_, shown_.from), written_ = value_);
  since_ = time;
  value_ = value;
}

canvas::canvas(byte_sink output, const survey& surveyed, analysis::symbolizer& symbols, window part)
    : shown{part},
      packets{std::move(output)},
      words{surveyed.facts.defined, symbols},
      program{packets, program_title(surveyed.facts.process), nullptr, 0},
      requests{packets, "Requests", &program, 1},
      workers{packets, "Scheduler", &program, 2},
      threads{packets, "Threads", &program, 3},
      counters{packets, "Counters", &program, 4},
      shared_{make_thread_tracks(*this, "threads sharing lanes", most_own_threads, most_lanes)} {
  for (const chosen_thread& thread : surveyed.threads) {
    const std::string name = fmt::format("thread {}, {}", thread.id, words.thread(thread.origin));
    own_.try_emplace(thread.id, make_thread_tracks(*this, name, own_.size(), 1));
  }
}

void canvas::slice(lazy_track& track, std::uint64_t start, std::uint64_t end, std::string_view name,
                   arguments details) {
  const std::optional<window> part = shown.clip(start, end);
  if (!part) return;
  packets.begin(track.id(), part->from, name, details);
  packets.end(track.id(), part->to);
}

bool canvas::slice(lane_set& lanes, std::uint64_t start, std::uint64_t end, std::string_view name, arguments details) {
  const std::optional<window> part = shown.clip(start, end);
  if (!part) return true;
  const track_id lane = lanes.take(part->from);
  if (lane == no_track) return false;
  packets.begin(lane, part->from, name, details);
  packets.end(lane, part->to);
  lanes.give_back(lane, part->to);
  return true;
}

worker_tracks& canvas::worker(std::uint16_t number) {
  if (const auto found = workers_.find(number); found != workers_.end()) return found->second;
  const std::string name = number == trace::no_worker ? "kernel threads" : fmt::format("worker {}", number);
  worker_tracks added{{packets, name, &workers, 2 * number}, {packets, name + ": kernel", &workers, 2 * number + 1}};
  return workers_.try_emplace(number, std::move(added)).first->second;
}

thread_tracks* canvas::own_tracks(trace::thread_id id) {
  const auto found = own_.find(id);
  return found != own_.end() ? &found->second : nullptr;
}

thread_tracks& canvas::tracks_of(trace::thread_id id) {
  thread_tracks* const own = own_tracks(id);
  return own != nullptr ? *own : shared_;
}

counter canvas::add_counter(std::string name) {
  return {packets, {packets, std::move(name), &counters, counters_added_++, true}, shown};
}

}  // namespace ldb::exporting::perfetto
