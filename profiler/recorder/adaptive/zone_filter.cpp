#include "profiler/recorder/adaptive/zone_filter.hpp"

#include <algorithm>
#include <utility>

namespace ldb::detail {
namespace {

constexpr std::size_t most_open_zones = 4096;  // of one thread. Then it forgets them, and their ends pass unmeasured

}  // namespace

[[gnu::flatten]] const trace::zone_run& zone_filter::filter(const trace::zone_run& run) {
  kept_.thread = run.thread;
  kept_.worker = run.worker;
  kept_.edges.clear();
  auto known = threads_.find(run.thread);
  thread_zones& thread = known != threads_.end() ? known.value() : spare_;
  for (const trace::zone_edge& edge : run.edges) {
    if (edge.name == trace::no_name || thread.open.size() == most_open_zones) [[unlikely]] {
      write_open(thread);
      thread = {};
    }
    if (edge.name == trace::no_name) {
      kept_.edges.push_back(edge);
    } else if (edge.is_end) {
      end(thread, edge);
    } else {
      begin(thread, edge);
    }
  }
  if (&thread != &spare_) {
    if (thread.open.empty()) threads_.erase(run.thread);
  } else if (!spare_.open.empty()) {
    if (threads_.size() == most_open_entries) threads_.clear();  // a thread's last ends may be lost without a trace
    threads_[run.thread] = std::exchange(spare_, {});
  }
  return kept_;
}

zone_filter::path_sampling& zone_filter::sampling_of(path_index path) {
  path_sampling& sampling = sampling_[path];
  if (sampling.round != round_) [[unlikely]] {
    sampling.round = round_;
    sampling.is_sampled = path != no_path && parts_.heat.is_zone_sampled(path);
    sampling.is_detail = path != no_path && names_.is_detail(parts_.paths[path].key);
    sampling.longest_kept_ns = 0;
  }
  return sampling;
}

void zone_filter::begin(thread_zones& thread, const trace::zone_edge& edge) {
  open_zone zone{edge.time, edge.name};
  if (!thread.open.empty()) {
    zone.inner = thread.open.back().inner;
    zone.is_beyond_limits = thread.open.back().is_beyond_limits;
  }
  zone.is_hidden =
      names_.is_detail(edge.name) && !parts_.closer_look.admit(edge.name, zone.inner, kept_.thread, edge.time);
  if (!zone.is_hidden && !zone.is_beyond_limits) {
    zone.path = parts_.paths.zone_under(zone.inner, edge.name);
    zone.is_beyond_limits = zone.path == no_path;
    if (!zone.is_beyond_limits) zone.inner = zone.path;
  }
  thread.open.push_back(zone);
  if (!zone.is_hidden && !sampling_of(zone.path).is_sampled) write_open(thread);
}

void zone_filter::write_open(thread_zones& thread) {
  for (; thread.written < thread.open.size(); ++thread.written)
    if (const open_zone& zone = thread.open[thread.written]; !zone.is_hidden)
      kept_.edges.push_back({zone.begin, zone.name});
}

// Each round keeps its first, any that is twice as long as all before it, and some at random.
bool zone_filter::is_kept(path_sampling& sampling, std::uint64_t length_ns) {
  if (length_ns >= 2 * sampling.longest_kept_ns) {
    sampling.longest_kept_ns = length_ns + 1;
    return true;
  }
  if (sampling.until_next-- > 0) return false;
  sampling.until_next = one_in / 2 + random_.below(one_in);
  return true;
}

void zone_filter::end(thread_zones& thread, const trace::zone_edge& edge) {
  if (thread.open.empty() || thread.open.back().name != edge.name) [[unlikely]]
    return end_out_of_order(thread, edge);
  const open_zone zone = thread.open.back();
  const std::uint64_t length_ns = edge.time - std::min(edge.time, zone.begin);
  bool writes = !zone.is_hidden;
  if (zone.path != no_path) {
    path_sampling& sampling = sampling_of(zone.path);
    parts_.heat.add(zone.path, 2);
    if (!sampling.is_detail) parts_.deviations.add(zone.path, length_ns);
    writes = thread.written == thread.open.size() || is_kept(sampling, length_ns);
    if (!writes) parts_.omitted.add(zone.path, length_ns);
  }
  if (writes) {
    write_open(thread);
    kept_.edges.push_back(edge);
  }
  thread.open.pop_back();
  thread.written = std::min(thread.written, thread.open.size());
}

// As coroutines may. Or its beginning was lost, or came before the recording.
[[gnu::noinline]] void zone_filter::end_out_of_order(thread_zones& thread, const trace::zone_edge& edge) {
  write_open(thread);
  const auto zone = std::ranges::find(thread.open.rbegin(), thread.open.rend(), edge.name, &open_zone::name);
  const bool is_known = zone != thread.open.rend();
  if (is_known ? !zone->is_hidden : !names_.is_detail(edge.name)) kept_.edges.push_back(edge);
  if (is_known) thread.open.erase(zone.base() - 1);
  thread.written = thread.open.size();
}

std::vector<trace::zone_run> zone_filter::take_open() {
  std::vector<trace::zone_run> all;
  for (auto each = threads_.begin(); each != threads_.end(); ++each) {
    kept_ = {each->first, trace::no_worker, {}};
    write_open(each.value());
    if (!kept_.edges.empty()) all.push_back(kept_);
  }
  return all;
}

}  // namespace ldb::detail
