#include "profiler/analysis/zones.hpp"

#include <algorithm>
#include <utility>

#include "profiler/analysis/loss_tracker.hpp"
#include "profiler/analysis/ranking.hpp"

namespace ldb::analysis {
namespace {

std::uint64_t whole_ns(double nanoseconds) {
  return nanoseconds < 0x1p63 ? static_cast<std::uint64_t>(std::llround(std::max(nanoseconds, 0.0))) : never;
}

}  // namespace

void zone_counter::note_overheads(const trace::process_info& process) noexcept {
  own_ns_ = static_cast<double>(process.zone_own_picoseconds) / 1000;
  child_ns_ = static_cast<double>(process.zone_child_picoseconds) / 1000;
}

void zone_counter::add(const trace::zone_run& run, const trace::reader& source) {
  note_overheads(source.process());
  thread_state& thread = threads_[run.thread];
  for (const trace::zone_edge& edge : run.edges) {
    const std::uint64_t now = std::max(edge.time, thread.last_time);
    if (!thread.open.empty()) thread.open.back().self_ns += static_cast<double>(now - thread.last_time);
    thread.last_time = now;
    if (edge.name == trace::no_name) {
      discard(thread);
    } else if (edge.is_end) {
      end(thread, index_of(edge.name, source.defined()));
    } else {
      begin(thread, index_of(edge.name, source.defined()));
    }
  }
  if (thread.open.empty()) threads_.erase(run.thread);
}

std::uint32_t zone_counter::index_of(trace::name_id id, const trace::definitions& defined) {
  if (id >= index_by_id_.size()) index_by_id_.resize(defined.names.size(), none);
  std::uint32_t& index = index_by_id_[id];
  if (index != none) return index;
  index = index_by_text_.try_emplace(defined.names[id], names_.size()).first->second;
  if (index == names_.size()) {
    names_.push_back(defined.names[id]);
    flat_.emplace_back();
  }
  return index;
}

std::uint32_t zone_counter::child_of(std::uint32_t parent, std::uint32_t name) {
  if (parent == none) return none;
  node& above = nodes_[parent];
  if (const auto found = above.children.find(name); found != above.children.end()) return found->second;
  if (above.depth == zone_report::max_tree_depth || nodes_.size() > zone_report::max_tree_nodes) return none;
  const auto added = static_cast<std::uint32_t>(nodes_.size());
  above.children[name] = added;
  nodes_.push_back({name, above.depth + 1});
  return added;
}

void zone_counter::begin(thread_state& thread, std::uint32_t name) {
  if (thread.open.size() == max_open_zones) discard(thread);
  open_name& same = thread.names[name];
  ++same.count;

  // The rest of a child's cost lies between its own two edges.
  if (!thread.open.empty()) thread.open.back().self_ns -= child_ns_ - own_ns_;
  const std::uint32_t place = child_of(thread.open.empty() ? 0 : thread.open.back().node, name);
  if (spare_.empty()) spare_.emplace_back();
  spare_.front() = {name, place, thread.last_time, ++thread.begun, same.counted_ns, -own_ns_, same.innermost};
  same.innermost = spare_.begin();
  thread.open.splice(thread.open.end(), spare_, same.innermost);
}

// It ends the innermost zone of its name, which with coroutines need not be the innermost of all.
void zone_counter::end(thread_state& thread, std::uint32_t name) {
  const auto found = thread.names.find(name);
  if (found == thread.names.end()) {
    ++result_.unmatched_ends;
    return;
  }
  open_name& same = found.value();
  const auto zone = std::exchange(same.innermost, same.innermost->outer_of_name);
  const double overhead = own_ns_ + child_ns_ * static_cast<double>(thread.begun - zone->begun_before);
  const double length = std::max(static_cast<double>(thread.last_time - zone->begin) - overhead, 0.0);
  const double self = std::clamp(zone->self_ns, 0.0, length);
  const auto count = [&, rounded = whole_ns(length)](tally& into, double total) {
    into.lengths.add(rounded);
    into.total_ns += total;
    into.self_ns += self;
  };

  const double not_yet_counted = std::max(length - (same.counted_ns - zone->counted_before_ns), self);
  same.counted_ns += not_yet_counted;
  count(flat_[name], not_yet_counted);
  if (zone->node != none) {
    count(nodes_[zone->node].figures, length);
  } else {
    ++result_.outside_tree;
  }
  spare_.splice(spare_.begin(), thread.open, zone);
  if (--same.count == 0) thread.names.erase(name);
}

void zone_counter::discard(thread_state& thread) {
  result_.discarded += thread.open.size();
  thread.open.clear();
  forget(thread.names);
}

// Their time was counted as their parents' own, and their cost as a part of every zone around them.
void zone_counter::add_omitted(const std::vector<std::uint32_t>& path, const trace::omission& some) {
  const auto count = static_cast<double>(some.count);
  const double total = static_cast<double>(some.total_ns) - own_ns_ * count;
  std::uint32_t place = 0;
  for (auto name = path.begin(); name != path.end(); ++name) {
    place = child_of(place, *name);
    const bool is_outermost_of_name = std::find(path.begin(), name, *name) == name;
    for (tally* const into : {&flat_[*name], place != none ? &nodes_[place].figures : nullptr}) {
      if (into == nullptr) continue;
      const bool adds_to_total = is_outermost_of_name || into != &flat_[*name];
      if (adds_to_total) into->total_ns += name + 1 == path.end() ? total : -child_ns_ * count;
      if (path.end() - name == 2) into->self_ns -= total + child_ns_ * count;
      if (name + 1 != path.end()) continue;
      into->self_ns += total;
      for (const auto& [step, many] : some.counts_by_step)
        into->lengths.add(whole_ns(static_cast<double>(trace::middle_of_step(step)) - own_ns_), many);
    }
  }
}

zone_report zone_counter::finish(const trace_facts& facts) {
  note_overheads(facts.process);
  for (const auto& [path, some] : facts.omitted) {
    if (path.kind != trace::path_kind::zone || path.names.size() > zone_report::max_tree_depth) continue;
    std::vector<std::uint32_t> names;
    names.reserve(path.names.size());
    for (const trace::name_id each : path.names) names.push_back(index_of(each, facts.defined));
    add_omitted(names, some);
  }
  return finish();
}

zone_figures zone_counter::figures_of(std::uint32_t name, tally& counted) {
  return {names_[name], counted.lengths.summary(), whole_ns(counted.total_ns), whole_ns(counted.self_ns),
          counted.still_open};
}

void zone_counter::list_children(const node& parent) {
  std::vector<node*> children;
  children.reserve(parent.children.size());
  for (const auto& [name, index] : parent.children) children.push_back(&nodes_[index]);
  rank_by(children, [](const node* child) { return child->figures.total_ns; });
  for (node* const child : children) {
    result_.tree.push_back(figures_of(child->name, child->figures));
    result_.tree.back().depth = parent.depth;
    list_children(*child);
  }
}

zone_report zone_counter::finish() {
  for (const auto& [id, thread] : threads_) {
    for (const open_zone& zone : thread.open) {
      ++result_.still_open;
      ++flat_[zone.name].still_open;
      if (zone.node != none) ++nodes_[zone.node].figures.still_open;
    }
  }
  for (std::uint32_t name = 0; name < flat_.size(); ++name) result_.flat.push_back(figures_of(name, flat_[name]));
  std::erase_if(result_.flat, [](const zone_figures& zone) { return zone.length.count + zone.still_open == 0; });
  rank_by(result_.flat, &zone_figures::total_ns);
  list_children(nodes_.front());
  return std::move(result_);
}

}  // namespace ldb::analysis
