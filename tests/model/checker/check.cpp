#include "tests/model/checker/check.hpp"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

#include "tests/model/checker/orderings.hpp"

namespace ldb::model {
namespace {

std::string text_of(const auto&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

bool is_in(const site& place, std::string_view file) noexcept {
  const std::string_view path = place.where.file_name();
  return path.ends_with(file) && (path.size() == file.size() || path[path.size() - file.size() - 1] == '/');
}

bool contains(std::string_view text, std::string_view part) noexcept {
  return text.find(part) != std::string_view::npos;
}

// Without comments and indentation.
std::vector<std::string> code_lines(const std::string& file) {
  std::vector<std::string> lines;
  std::ifstream source{file};
  for (std::string line; std::getline(source, line);) {
    line.resize(std::min(line.size(), line.find("//")));
    lines.push_back(line.erase(0, line.find_first_not_of(' ')));
  }
  return lines;
}

// An ordering is always the last argument or the one before, which tells it from a function of the same name.
std::size_t count_orderings(std::span<const std::string> lines) {
  std::size_t count = 0;
  for (const std::string& line : lines)
    for (const std::string_view name : {"acquire", "release", "acq_rel", "seq_cst"})
      for (std::size_t at = line.find(name); at != std::string::npos; at = line.find(name, at + 1))
        if ((at == 0 || contains("( :", line.substr(at - 1, 1))) && line.find_first_of(",)", at) == at + name.size())
          ++count;
  return count;
}

class check_run {
 public:
  check_run(const check& chosen, unsigned scale) noexcept : check_{chosen}, scale_{scale} {}

  bool has_passed() const noexcept { return has_passed_; }

  void run_as_written() {
    for (const scenario& each : check_.scenarios) {
      const search_plan plan = plan_of(each);
      const search_result result = search(each.run, plan);
      if (!result.failure.empty()) {
        fail(each.name, ": ", result.failure, " in schedule ", result.schedules, "\n", result.history);
        continue;
      }
      if (plan.random_schedules != 0) {
        say("passes   ", each.name, ": ", result.schedules, " random schedules");
      } else {
        say("passes   ", each.name, ": all ", result.schedules, " schedules within a preemption bound of ",
            plan.preemptions);
      }
      for (const std::string& hoped : result.never_seen) fail(each.name, ": in no schedule ", hoped);
    }
  }

  void require_owners(std::span<const check> all) {
    for (const site& place : sites_reached()) {
      const auto owns = [&](const check& each) {
        return std::ranges::any_of(each.subjects, [&](std::string_view file) { return is_in(place, file); });
      };
      if (std::ranges::none_of(all, owns))
        fail(place.where.file_name(), " has an ordering that no check weakens; make it a subject of one");
    }
  }

  void collect_weakenings(const std::string& source_root, std::string_view file) {
    const std::string path = text_of(source_root, "/", file);
    const std::vector<std::string> lines = code_lines(path);
    if (lines.empty()) return fail("cannot read ", path);
    std::vector<site> sites = sites_reached();
    std::erase_if(sites, [&](const site& place) { return !is_in(place, file); });
    std::ranges::sort(sites, {}, [](const site& place) { return std::pair{place.where.line(), place.is_for_failure}; });
    if (const std::size_t written = count_orderings(lines); sites.size() != written)
      fail(file, " has ", written, " orderings, and the scenarios reach ", sites.size(), "; add a scenario");
    site_count_ += sites.size();
    for (const site& place : sites)
      for (const weakening& each : weakenings_of(place)) {
        const std::string& code = lines.at(place.where.line() - 1);
        candidates_.push_back(
            {each, code, text_of(file, ":", place.where.line(), " without ", each.dropped(), ": ", code)});
      }
  }

  void run_weakened() {
    for (const excuse& each : check_.excuses)
      if (std::ranges::count_if(candidates_, [&](const candidate& tried) { return tried.has(each); }) != 1)
        fail("the excuse for `", each.code, "` must fit exactly one weakening; update it");

    std::size_t caught = 0;
    for (const candidate& tried : candidates_) {
      const auto excused = std::ranges::find_if(check_.excuses, [&](const excuse& each) { return tried.has(each); });
      if (const std::optional<std::string> failure = first_failure({tried.step})) {
        ++caught;
        say("caught   ", tried.title, "\n           ", *failure);
        if (excused != check_.excuses.end()) fail("that has an excuse, which is wrong; remove it");
      } else if (excused == check_.excuses.end()) {
        fail("no scenario notices ", tried.title, "; add one that does, or an excuse");
      } else {
        say("excused  ", tried.title, "\n           ", excused->reason);
        if (!excused->covered_by.empty()) run_without_cover(tried, excused->covered_by);
      }
    }
    if (caught == 0) fail("no weakening makes this check fail");
    say(check_.name, ": ", site_count_, " orderings, ", candidates_.size(), " weakenings, ", caught, " caught");
  }

 private:
  struct candidate {
    weakening step;
    std::string code;
    std::string title;

    bool has(const excuse& given) const { return contains(code, given.code) && step.dropped() == given.dropped; }
  };

  static void say(const auto&... parts) { std::cout << text_of(parts...) << '\n' << std::flush; }

  void fail(const auto&... why) {
    say("FAILED   ", why...);
    has_passed_ = false;
  }

  search_plan plan_of(const scenario& each) const noexcept {
    if (!each.deepens) return each.plan;
    return {each.plan.random_schedules * scale_, each.plan.preemptions + (scale_ > 1 ? 1 : 0)};
  }

  std::optional<std::string> first_failure(const std::vector<weakening>& steps) const {
    weaken(steps);
    for (const scenario& each : check_.scenarios)
      if (const search_result result = search(each.run, plan_of(each)); !result.failure.empty())
        return text_of(result.failure, " in ", each.name, ", schedule ", result.schedules);
    return std::nullopt;
  }

  void run_without_cover(const candidate& tried, std::string_view cover) {
    std::vector<weakening> steps{tried.step};
    for (const candidate& other : candidates_)
      if (contains(other.code, cover)) steps.push_back({other.step.place, order::relaxed});
    const std::optional<std::string> failure = first_failure(steps);
    if (!failure) return fail("no scenario notices it with `", cover, "` relaxed too; update the excuse");
    say("           with `", cover, "` relaxed too: ", *failure);
  }

  const check& check_;
  const unsigned scale_;
  std::vector<candidate> candidates_;
  std::size_t site_count_ = 0;
  bool has_passed_ = true;
};

}  // namespace

bool passes(const check& chosen, std::span<const check> all, const std::string& source_root, unsigned scale) {
  check_run run{chosen, scale};
  run.run_as_written();
  if (!run.has_passed()) return false;  // and then every weakening would seem to be caught
  run.require_owners(all);
  for (const std::string_view file : chosen.subjects) run.collect_weakenings(source_root, file);
  run.run_weakened();
  return run.has_passed();
}

}  // namespace ldb::model
