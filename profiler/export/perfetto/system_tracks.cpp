#include "profiler/export/perfetto/system_tracks.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace ldb::exporting::perfetto {
namespace {

std::string_view lost_detail_text(std::uint8_t kind) {
  static constexpr auto words = std::to_array<std::string_view>(
      {"details lost", "calls lost", "zone edges lost", "samples lost", "kernel switches lost"});
  return words[kind < words.size() ? kind : 0];
}

}  // namespace

system_tracks::system_tracks(canvas& page)
    : page_{page}, gaps_{{page.packets, "stops and losses", &page.workers, -1}, canvas::most_lanes} {}

void system_tracks::add(const trace::event& happened) {
  const std::uint64_t now = happened.time;
  switch (happened.kind) {
    case trace::event_kind::worker_off:
      workers_[happened.worker].taken_off = happened;
      return;
    case trace::event_kind::worker_on: {
      const arguments details = {{"next_cpu", happened.other - 1, happened.other != 0},
                                 {"moved", happened.detail != 0 ? "from another CPU" : ""}};
      end_absence(happened.worker, now, details);
      if (happened.object != 0) write_absence(happened.worker, happened.object, now, "asleep, with no work", details);
      return;
    }
    case trace::event_kind::worker_delay:
      return write_absence(happened.worker, happened.other, now, "waiting for a CPU",
                           {{"some_time_since_ns", happened.object}});
    case trace::event_kind::context_switch:
      // The worker is on a CPU, so the record of its return was lost.
      workers_[happened.worker].taken_off.reset();
      return;
    case trace::event_kind::loss_begin:
      if (auto& since = workers_[happened.worker].losing_since; !since) since = now;
      return;
    case trace::event_kind::loss_end:
      return end_loss(happened.worker, now, happened.object);
    case trace::event_kind::skip_begin:
      for (const auto& [worker, state] : workers_) end_absence(worker, now, {{"end", "not recorded"}});
      skipping_since_ = now;
      return;
    case trace::event_kind::skip_end:
      if (skipping_since_ != 0) page_.slice(gaps_, std::min(skipping_since_, now), now, "not recorded");
      return;
    case trace::event_kind::details_lost:
      page_.slice(gaps_, now, now, lost_detail_text(happened.detail), {{"count", happened.object}});
      return;
    case trace::event_kind::continued:
      page_.slice(gaps_, now, now, "continued");
      return;
    default:
      return;
  }
}

void system_tracks::finish(const survey& surveyed) {
  for (const auto& [worker, state] : workers_) {
    end_absence(worker, surveyed.end_time, {{"end", "the recording ended"}});
    end_loss(worker, surveyed.end_time, 0);
  }
  // These never overlap each other, but the lanes have long since been filled past them.
  lazy_track stops{page_.packets, "stops and losses", &page_.workers, -1};
  for (const analysis::span_set::span& stop : surveyed.stops) page_.slice(stops, stop.start, stop.end, "stopped");
}

void system_tracks::end_absence(std::uint16_t worker, std::uint64_t time, arguments details) {
  if (const std::optional<trace::event> off = std::exchange(workers_[worker].taken_off, std::nullopt))
    write_absence(worker, time - off->time, time, off->detail != 0 ? "preempted" : "blocked in the kernel", details);
}

void system_tracks::write_absence(std::uint16_t worker, std::uint64_t length_ns, std::uint64_t end,
                                  std::string_view name, arguments details) {
  const std::uint64_t start =
      std::max(end - std::min(end, length_ns), std::exchange(workers_[worker].drawn_until, end));
  page_.slice(page_.worker(worker).kernel, start, end, name, details);
}

void system_tracks::end_loss(std::uint16_t worker, std::uint64_t time, std::uint64_t count) {
  if (const std::optional<std::uint64_t> since = std::exchange(workers_[worker].losing_since, std::nullopt))
    page_.slice(gaps_, *since, time, "events lost",
                {{"worker", worker, worker != trace::no_worker}, {"count", count, count != 0}});
}

}  // namespace ldb::exporting::perfetto
