#include "profiler/export/thread_list_text.hpp"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "profiler/export/table.hpp"

namespace ldb::exporting {
namespace {

using analysis::thread_activity;

constexpr std::size_t most_threads_named = 4;
constexpr std::size_t most_listed_frames = 12;
constexpr std::size_t most_listed_holds = 4;
constexpr std::size_t most_cycles = 8;
constexpr std::size_t most_cycle_links = 16;

constexpr auto activity_words = std::to_array<std::string_view>({"running", "waiting", "runnable", "not started"});
constexpr auto activity_keys = std::to_array<std::string_view>({"running", "waiting", "runnable", "not_started"});

std::string id_and_name(trace::thread_id id, const std::string& name) {
  return std::to_string(id) + (name.empty() ? "" : " " + quoted_name(name));
}

std::string lock_words(const std::string& name) { return name.empty() ? "a lock" : "the lock " + quoted_name(name); }

std::string wait_words(const analysis::thread_group& group) {
  using enum trace::reason;
  const std::string awaited = "thread " + id_and_name(group.awaited, group.awaited_name);
  if (group.why == lock || group.why == shared_lock)
    return "waiting for " + lock_words(group.object_name) + (group.why == shared_lock ? " to read" : "") +
           (group.awaited != trace::no_thread ? ", held by " + awaited + "," : "");
  if (group.why == join && group.awaited != trace::no_thread) return "waiting to join " + awaited;
  if (group.why == sleep) return "sleeping";
  return "waiting in " + std::string{trace::to_string(group.why)} +
         (group.object_name.empty() ? "" : " " + quoted_name(group.object_name));
}

std::string age_words(const analysis::thread_group& group) {
  const analysis::listed_thread& oldest = group.threads.front();
  if (oldest.age_ns.value_or(0) == 0) return {};
  const std::string most = duration_text(*oldest.age_ns);
  const std::string least = duration_text(group.threads.back().age_ns.value_or(0));
  if (oldest.is_age_at_most || group.threads.back().is_age_at_most) return " for up to " + most;
  return least == most ? " for " + most : " for " + least + " to " + most;
}

std::string group_headline(const analysis::thread_group& group) {
  std::string doing{activity_words[static_cast<std::size_t>(group.activity)]};
  if (group.activity == thread_activity::waiting) doing = wait_words(group);
  if (group.activity == thread_activity::running) doing += fmt::format(" on worker {}", group.threads.front().worker);
  std::string members;
  for (const analysis::listed_thread& each : first_of(group.threads, most_threads_named))
    members += (members.empty() ? "" : ", ") + id_and_name(each.id, each.name);
  if (group.threads.size() == 1) return fmt::format("thread {} {}{}\n", members, doing, age_words(group));
  return fmt::format("{} {}{}\n    threads {}{}\n", count_text(group.threads.size(), "thread"), doing, age_words(group),
                     members, group.threads.size() > most_threads_named ? ", ..." : "");
}

std::string group_text(const analysis::thread_group& group) {
  std::string text = group_headline(group);
  for (const analysis::held_lock& each : first_of(group.holds, most_listed_holds))
    text += fmt::format("    holds {}, which {} {} for\n", lock_words(each.name), count_text(each.waiters, "thread"),
                        each.waiters == 1 ? "waits" : "wait");
  if (const std::string& call = group.library_call.empty() ? group.innermost : group.library_call;
      !call.empty() || group.is_in_kernel)
    text += fmt::format("    {}in {}\n", group.is_in_kernel ? "blocks its worker " : "",
                        call.empty() ? "the kernel" : printable_name(call) + "()");
  for (const analysis::user_frame& frame : first_of(group.site.frames, most_listed_frames))
    text += "    at " + frame_text(frame, "  ") + '\n';
  if (group.site.frames.size() > most_listed_frames) text += "    ...\n";
  if (!group.spawn_site.frames.empty())
    text += "    spawned by " + frame_text(group.spawn_site.frames.front(), "  ") + '\n';
  return text;
}

std::string cycle_text(const analysis::thread_list& list, const std::vector<analysis::cycle_link>& cycle) {
  std::string text = "These wait for each other, which is a deadlock unless one of them has a deadline:\n";
  for (const analysis::cycle_link& link : first_of(cycle, most_cycle_links)) {
    const analysis::thread_group& group = list.groups[link.group];
    text += fmt::format(
        "    thread {} waits {} thread {}{}\n", id_and_name(link.thread.id, link.thread.name),
        group.why == trace::reason::join ? "to join" : "for " + lock_words(group.object_name) + ", held by",
        link.thread.waits_for, group.site.frames.empty() ? "" : ", at " + frame_text(group.site.frames.front()));
  }
  return text + (cycle.size() > most_cycle_links ? "    ...\n" : "");
}

std::array<std::uint64_t, activity_words.size()> count_by_activity(const analysis::thread_list& list) {
  std::array<std::uint64_t, activity_words.size()> counts{};
  for (const analysis::thread_group& group : list.groups)
    counts[static_cast<std::size_t>(group.activity)] += group.threads.size();
  return counts;
}

nlohmann::ordered_json frames_json(const analysis::call_site& site) {
  auto frames = nlohmann::ordered_json::array();
  for (const analysis::user_frame& frame : site.frames)
    frames.push_back({{"function", frame.function}, {"location", frame.location}});
  return frames;
}

nlohmann::ordered_json group_json(const analysis::thread_group& group) {
  using ordered = nlohmann::ordered_json;
  const auto or_null = [](bool is_known, const auto& value) { return is_known ? ordered(value) : ordered(); };
  ordered object{{"count", group.threads.size()},
                 {"state", activity_keys[static_cast<std::size_t>(group.activity)]},
                 {"reason", or_null(trace::is_wait(group.why), trace::to_string(group.why))},
                 {"object", or_null(!group.object_name.empty(), group.object_name)},
                 {"stack", ordered::array()},
                 {"frames", frames_json(group.site)},
                 {"library_call", or_null(!group.library_call.empty(), group.library_call)},
                 {"blocks_worker", group.is_in_kernel},
                 {"spawned_at", frames_json(group.spawn_site)},
                 {"holds", ordered::array()},
                 {"threads", ordered::array()}};
  for (const analysis::user_frame& frame : group.site.frames)
    object["stack"].push_back(frame.function.empty() ? frame.location : frame.function);
  for (const analysis::held_lock& each : group.holds)
    object["holds"].push_back({{"name", each.name}, {"waiters", each.waiters}});
  for (const analysis::listed_thread& each : group.threads)
    object["threads"].push_back({{"id", each.id},
                                 {"name", each.name},
                                 {"worker", each.worker},
                                 {"for_ns", or_null(each.age_ns.has_value(), each.age_ns.value_or(0))},
                                 {"at_most", each.is_age_at_most},
                                 {"waits_for", or_null(each.waits_for != trace::no_thread, each.waits_for)}});
  return object;
}

}  // namespace

std::string thread_list_text(const analysis::thread_list& list, std::size_t most_groups) {
  std::uint64_t total = 0;
  std::string states;
  for (std::size_t index = 0; const std::uint64_t count : count_by_activity(list)) {
    const std::string_view word = activity_words[index++];
    total += count;
    if (count != 0) states += fmt::format("{} {} {}", states.empty() ? ":" : ",", count_text(count), word);
  }
  std::string text =
      fmt::format("{}   process {}, {}, {}{}\n", printable_name(list.process.program), list.process.process_id,
                  count_text(list.process.workers, "worker"), count_text(total, "thread"), states);
  for (const auto& cycle : first_of(list.cycles, most_cycles)) text += '\n' + cycle_text(list, cycle);
  if (list.cycles.size() > most_cycles)
    text += fmt::format("\nand {}; --json lists all\n", count_text(list.cycles.size() - most_cycles, "more cycle"));
  for (const analysis::thread_group& group : first_of(list.groups, most_groups)) text += '\n' + group_text(group);
  if (list.groups.size() > most_groups)
    text += fmt::format("\nand {}; --limit 0 lists all\n", count_text(list.groups.size() - most_groups, "more group"));
  for (const std::string& warning : list.warnings) text += '\n' + printable(warning) + ".\n";
  return text;
}

std::string chosen_threads_text(const analysis::thread_list& list, const std::vector<trace::thread_id>& chosen) {
  const auto is_chosen = [&](const analysis::listed_thread& each) { return std::ranges::count(chosen, each.id) != 0; };
  std::string text;
  for (const auto& cycle : list.cycles)
    if (std::ranges::any_of(cycle, is_chosen, &analysis::cycle_link::thread)) text += cycle_text(list, cycle);
  for (const analysis::thread_group& group : list.groups)
    if (std::ranges::any_of(group.threads, is_chosen)) text += group_text(group);
  for (const std::string& warning : list.warnings) text += printable(warning) + ".\n";

  std::string indented;
  for (const char letter : text) indented.append(indented.empty() || indented.back() == '\n' ? 2 : 0, ' ') += letter;
  return indented;
}

std::string thread_list_json(const analysis::thread_list& list) {
  using ordered = nlohmann::ordered_json;
  ordered object{{"program", list.process.program}, {"process", list.process.process_id},
                 {"workers", list.process.workers}, {"groups", ordered::array()},
                 {"cycles", ordered::array()},      {"warnings", list.warnings}};
  for (const analysis::thread_group& group : list.groups) object["groups"].push_back(group_json(group));
  for (const auto& cycle : list.cycles) {
    ordered& ids = object["cycles"].emplace_back(ordered::array());
    for (const analysis::cycle_link& link : cycle) ids.push_back(link.thread.id);
  }
  return object.dump(2, ' ', true, ordered::error_handler_t::replace) + '\n';
}

}  // namespace ldb::exporting
