// Synthetic traces, written as a story in microseconds, and a symbolizer that knows their made-up addresses.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "profiler/analysis/tail/report.hpp"
#include "profiler/format/writer.hpp"

namespace ldb::test {

using trace::reason;
using trace::thread_id;

inline constexpr std::uint64_t us = 1000;
inline constexpr std::uint64_t ms = 1000 * us;

class script final : public analysis::symbolizer {
 public:
  explicit script(std::uint64_t workers = 1, std::uint64_t slow_ns = 0);

  // A chain through these functions, innermost first, between frames of ldb. Each call makes a new chain.
  trace::chain_id site(const std::vector<std::string>& functions);
  // One address for each list of frames.
  trace::chain_id chain(const std::vector<std::vector<analysis::source_frame>>& addresses);
  trace::name_id name(const std::string& text);

  script& at(std::uint64_t microseconds);
  script& after(std::uint64_t microseconds) { return at(now_ / us + microseconds); }
  std::uint64_t now() const noexcept { return now_ / us; }

  thread_id spawn(const std::string& thread_name, std::uint16_t worker = 0, std::uint8_t flags = 0);
  thread_id start(const std::string& thread_name, std::uint16_t worker = 0);  // spawns and runs it

  thread_id fork(thread_id parent, std::uint64_t request);  // a runnable child that inherits the request

  // A thread that stops leaves its worker in the worker's own loop.
  script& run(thread_id thread, std::uint16_t worker = 0);
  script& stop(thread_id thread, reason why, trace::chain_id where = trace::no_chain, std::uint64_t object = 0);
  script& wake(thread_id thread, thread_id by);
  script& poll(thread_id thread, std::uint16_t worker = 0, std::uint64_t late_microseconds = 0);

  script& acquire(thread_id thread, const std::string& lock, trace::chain_id where, trace::lock_mode mode = {});
  script& release(thread_id thread, const std::string& lock, trace::lock_mode mode = {});
  script& wait_for(thread_id thread, const std::string& lock, trace::chain_id where);

  std::uint64_t begin(thread_id thread, const std::string& request_name, std::uint64_t waited_microseconds = 0);
  script& mark(trace::event_kind kind, thread_id thread, std::uint64_t request);
  script& end(thread_id thread, std::uint64_t request) { return mark(trace::event_kind::request_end, thread, request); }

  // The site of a call: the function of that name in server.cpp, and a line of its caller.
  trace::chain_id call_site(const std::string& function, const std::string& caller = "main");
  script& ticks(std::uint64_t aim_microseconds, std::uint64_t measured_microseconds = 0, std::uint8_t flags = 0);
  script& gap(std::uint64_t since_microseconds, bool was_dormant = false);
  script& call(thread_id thread, trace::chain_id where, std::uint64_t generation_microseconds, bool by_worker = true);
  script& open_call(thread_id thread, trace::chain_id where, std::uint64_t generation_microseconds);
  script& kernel(trace::event_kind kind, std::uint8_t detail = 0, std::uint16_t worker = 0);

  // Edges with their times in nanoseconds: "+name" begins a zone, "-name" ends one, and "?" is a loss.
  script& zones(thread_id thread, const std::vector<std::pair<std::uint64_t, std::string>>& edges);

  script& begin_loss(std::uint16_t worker = 0);
  script& end_loss(std::uint64_t lost, std::uint16_t worker = 0);

  script& add(trace::event happened);  // at the present time
  trace::writer& writer() noexcept { return writer_; }

  // These finish the trace.
  const std::string& bytes();
  analysis::report report(const analysis::report_options& options = {.slow_ns = 1 * ms});
  analysis::function_report functions(const analysis::function_query& query = {});
  analysis::trace_facts facts();
  analysis::blocking_graph graph();
  std::string violations();  // their texts, a line each

  std::vector<analysis::source_frame> resolve(const trace::module_info& module, std::uint64_t address) override;
  analysis::source_frame definition(const trace::module_info& module, std::uint64_t address) override;
  std::string problem(const trace::module_info&) override { return {}; }

 private:
  std::uint64_t address_of(const std::string& lock) { return 0x1000 + 64 * std::uint64_t{name(lock)}; }

  std::string bytes_;
  trace::writer writer_;
  trace::module_id module_;
  std::vector<std::vector<analysis::source_frame>> addresses_;
  std::map<std::string, trace::name_id> names_;
  std::map<std::string, trace::chain_id> spawn_sites_;
  std::map<thread_id, std::uint16_t> workers_;
  std::uint64_t now_ = 0;
  std::uint64_t lost_ = 0;
  thread_id last_thread_ = 0;
  std::uint64_t last_request_ = 0;
  bool finished_ = false;
};

// Microseconds of delay by "CULPRIT WAY", where the culprit is a function, a thread's name in brackets, or absent.
// The part of a way that is backlog stands apart, with " backlog" added.
using delays = std::map<std::string, std::uint64_t>;
delays delays_of(const analysis::report& report);

}  // namespace ldb::test
