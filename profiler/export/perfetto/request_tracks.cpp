#include "profiler/export/perfetto/request_tracks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "profiler/export/cause_text.hpp"
#include "profiler/export/text.hpp"

namespace ldb::exporting::perfetto {

request_tracks::request_tracks(canvas& page)
    : page_{page},
      lanes_{{page.packets, "requests", &page.requests, 1}, canvas::most_request_lanes},
      overflow_{page.packets, "requests without a lane", &page.requests, 2},
      open_count_{page.add_counter("open requests")} {}

void request_tracks::add(const trace::event& happened) {
  const bool began_earlier = happened.kind == trace::event_kind::earlier_request &&
                             happened.detail <= static_cast<std::uint8_t>(trace::request_step::began_elsewhere);
  if (happened.kind == trace::event_kind::request_begin || began_earlier) {
    open_[happened.object] = happened;
  } else if (happened.kind == trace::event_kind::skip_begin) {
    for (const auto& [id, begun] : std::exchange(open_, {})) write(begun, happened.time, false);
  } else if (happened.kind == trace::event_kind::request_end) {
    const auto found = open_.find(happened.object);
    if (found == open_.end()) return;
    write(found->second, happened.time, true);
    open_.erase(found);
  } else {
    return;
  }
  open_count_.set(happened.time, open_.size());
}

void request_tracks::finish(std::uint64_t end_time) {
  for (const auto& [id, begun] : open_) write(begun, end_time, false);
  open_count_.finish();
}

void request_tracks::write(const trace::event& begun, std::uint64_t end, bool has_ended) {
  const std::uint64_t arrival = begun.time - std::min(begun.time, begun.other);
  std::uint64_t latency_ns = end - begun.time;
  analysis::add_to(latency_ns, begun.other);
  const std::string_view name = page_.words.name(begun.name, "request");
  const arguments details = {{"request", begun.object},
                             {"thread", begun.thread},
                             {"latency_ns", latency_ns, has_ended},
                             {"unread_ns", begun.other},
                             {"end", has_ended ? "" : "not in the trace"}};
  if (page_.slice(lanes_, arrival, end, name, details)) return;
  ++page_.left_out.requests;
  page_.packets.instant(overflow_.id(), std::min(end, page_.shown.to), name, details);
}

void request_tracks::explain(const analysis::timeline& request) {
  const std::optional<window> whole = page_.shown.clip(request.arrival, request.end);
  if (!whole) return;
  lazy_track track{page_.packets, fmt::format("request {}", request.id), &page_.requests, 0};
  page_.packets.begin(track.id(), whole->from, request.name.empty() ? "request" : printable_name(request.name),
                      {{"request", request.id},
                       {"thread", request.thread},
                       {"latency_ns", request.latency_ns},
                       {"typical_ns", request.typical_ns, request.typical_ns != 0}});

  std::string doing;  // the name of the open slice, which lasts over spans that differ only in their causes
  std::uint64_t reached = whole->from;
  for (const analysis::timeline_span& span : request.spans) {
    const std::optional<window> part = whole->clip(span.start, span.end);
    if (!part) continue;
    if (std::string next = stance_text(span); next != doing) {
      if (!doing.empty()) page_.packets.end(track.id(), reached);
      doing = std::move(next);
      page_.packets.begin(track.id(), part->from, doing, {{"at", stack_text(span.blocked_at)}});
    }
    reached = part->to;
    if (span.cause >= request.causes.size()) continue;
    const analysis::cause& cause = request.causes[span.cause];
    page_.slice(track, part->from, part->to, cause_name(cause) + ": " + part_text(cause.parts[span.part]),
                {{"way", to_string(cause.parts[span.part].kind())},
                 {"thread", span.thread, span.thread != trace::no_thread},
                 {"at", stack_text(span.code)},
                 {"in", printable_name(span.library_call)}});
  }
  if (!doing.empty()) page_.packets.end(track.id(), reached);
  page_.packets.end(track.id(), whole->to);
}

}  // namespace ldb::exporting::perfetto
