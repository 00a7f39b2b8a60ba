#include "tests/profiler/script.hpp"

#include <sstream>
#include <stdexcept>
#include <utility>

#include "profiler/analysis/check.hpp"

namespace ldb::test {

using trace::event_kind;

script::script(std::uint64_t workers, std::uint64_t slow_ns)
    : writer_{[this](std::string_view block) { bytes_ += block; }, {"server", 4711, 0, workers, "epoll", slow_ns}},
      module_{writer_.define_module({"/srv/server", ""})} {}

trace::chain_id script::site(const std::vector<std::string>& functions) {
  std::vector<std::vector<analysis::source_frame>> addresses{{{"ldb::detail::park", "/src/ldb/park.cpp", 1}}};
  for (const std::string& function : functions)
    addresses.push_back({{function, "/src/server.cpp", static_cast<unsigned>(function.size())}});
  addresses.push_back({{"ldb_thread_entry", "", 0}});
  return chain(addresses);
}

trace::chain_id script::chain(const std::vector<std::vector<analysis::source_frame>>& addresses) {
  trace::chain frames;
  for (const std::vector<analysis::source_frame>& each : addresses) {
    frames.push_back({module_, addresses_.size()});
    addresses_.push_back(each);
  }
  return writer_.define_chain(frames);
}

std::vector<analysis::source_frame> script::resolve(const trace::module_info&, std::uint64_t address) {
  return addresses_.at(address);
}

// Every function is defined on line 1.
analysis::source_frame script::definition(const trace::module_info&, std::uint64_t address) {
  return {addresses_.at(address).back().function, addresses_.at(address).back().file, 1};
}

trace::name_id script::name(const std::string& text) {
  trace::name_id& id = names_[text];
  if (id == trace::no_name && !text.empty()) id = writer_.define_name(text);
  return id;
}

script& script::at(std::uint64_t microseconds) {
  if (microseconds * us < now_) throw std::logic_error{"the script goes back in time"};
  now_ = microseconds * us;
  return *this;
}

script& script::add(trace::event happened) {
  happened.time = now_;
  writer_.add(happened);
  return *this;
}

thread_id script::spawn(const std::string& thread_name, std::uint16_t worker, std::uint8_t flags) {
  trace::chain_id& where = spawn_sites_[thread_name];
  if (where == trace::no_chain) where = site({"main"});
  workers_[++last_thread_] = worker;
  add({0, event_kind::spawn, flags, worker, where, name(thread_name), last_thread_});
  return last_thread_;
}

thread_id script::start(const std::string& thread_name, std::uint16_t worker) {
  const thread_id thread = spawn(thread_name, worker);
  run(thread, worker);
  return thread;
}

thread_id script::fork(thread_id parent, std::uint64_t request) {
  const std::uint16_t worker = workers_[++last_thread_] = workers_[parent];
  add({0, event_kind::spawn, 0, worker, trace::no_chain, name("child"), last_thread_, parent, request});
  return last_thread_;
}

script& script::run(thread_id thread, std::uint16_t worker) {
  workers_[thread] = worker;
  return add({.kind = event_kind::context_switch, .worker = worker, .other = thread});
}

script& script::stop(thread_id thread, reason why, trace::chain_id where, std::uint64_t object) {
  return add({0, event_kind::context_switch, static_cast<std::uint8_t>(why), workers_[thread], where, trace::no_name,
              thread, trace::no_thread, object});
}

script& script::wake(thread_id thread, thread_id by) {
  return add({.kind = event_kind::wake, .worker = workers_[by], .thread = thread, .other = by});
}

script& script::poll(thread_id thread, std::uint16_t worker, std::uint64_t late_microseconds) {
  return add({.kind = event_kind::wake, .worker = worker, .thread = thread, .object = late_microseconds * us});
}

script& script::acquire(thread_id thread, const std::string& lock, trace::chain_id where, trace::lock_mode mode) {
  return add({0, event_kind::lock_acquire, static_cast<std::uint8_t>(mode), workers_[thread], where, name(lock), thread,
              0, address_of(lock)});
}

script& script::release(thread_id thread, const std::string& lock, trace::lock_mode mode) {
  return add({0, event_kind::lock_release, static_cast<std::uint8_t>(mode), workers_[thread], trace::no_chain,
              trace::no_name, thread, 0, address_of(lock)});
}

script& script::wait_for(thread_id thread, const std::string& lock, trace::chain_id where) {
  return add({0, event_kind::context_switch, static_cast<std::uint8_t>(reason::lock), workers_[thread], where,
              name(lock), thread, trace::no_thread, address_of(lock)});
}

std::uint64_t script::begin(thread_id thread, const std::string& request_name, std::uint64_t waited_microseconds) {
  add({0, event_kind::request_begin, 0, workers_[thread], trace::no_chain, name(request_name), thread,
       waited_microseconds * us, ++last_request_});
  return last_request_;
}

script& script::mark(event_kind kind, thread_id thread, std::uint64_t request) {
  return add({.kind = kind, .worker = workers_[thread], .thread = thread, .object = request});
}

trace::chain_id script::call_site(const std::string& function, const std::string& caller) {
  return chain(
      {{{function, "/src/server.cpp", 99}}, {{caller, "/src/server.cpp", static_cast<unsigned>(caller.size())}}});
}

script& script::ticks(std::uint64_t aim_microseconds, std::uint64_t measured_microseconds, std::uint8_t flags) {
  return add({.kind = event_kind::ticks,
              .detail = flags,
              .worker = trace::no_worker,
              .other = measured_microseconds * us,
              .object = aim_microseconds * us});
}

script& script::gap(std::uint64_t since_microseconds, bool was_dormant) {
  return add({.kind = event_kind::scanner_gap,
              .detail = was_dormant,
              .worker = trace::no_worker,
              .object = since_microseconds * us});
}

script& script::call(thread_id thread, trace::chain_id where, std::uint64_t generation_microseconds, bool by_worker) {
  return add({0, event_kind::call, by_worker, workers_[thread], where, trace::no_name, thread, 0,
              generation_microseconds * us});
}

script& script::open_call(thread_id thread, trace::chain_id where, std::uint64_t generation_microseconds) {
  return add(
      {0, event_kind::open_call, 0, trace::no_worker, where, trace::no_name, thread, 0, generation_microseconds * us});
}

script& script::kernel(event_kind kind, std::uint8_t detail, std::uint16_t worker) {
  return add({.kind = kind, .detail = detail, .worker = worker});
}

script& script::zones(thread_id thread, const std::vector<std::pair<std::uint64_t, std::string>>& edges) {
  trace::zone_run run{thread, trace::no_worker, {}};
  for (const auto& [time, text] : edges) run.edges.push_back({time, name(text.substr(1)), text[0] == '-'});
  writer_.add(run);
  return *this;
}

script& script::begin_loss(std::uint16_t worker) { return add({.kind = event_kind::loss_begin, .worker = worker}); }

script& script::end_loss(std::uint64_t lost, std::uint16_t worker) {
  writer_.set_lost_events(lost_ += lost);
  return add({.kind = event_kind::loss_end, .worker = worker, .object = lost});
}

const std::string& script::bytes() {
  if (!std::exchange(finished_, true)) writer_.finish(now_);
  return bytes_;
}

analysis::report script::report(const analysis::report_options& options) {
  std::istringstream input{bytes()};
  return analysis::build_report(input, *this, options);
}

analysis::function_report script::functions(const analysis::function_query& query) {
  std::istringstream input{bytes()};
  analysis::trace_facts ignored;
  return analysis::build_function_report(input, *this, ignored, query);
}

analysis::trace_facts script::facts() {
  std::istringstream input{bytes()};
  return analysis::read_pass(input, [](const trace::event&) {});
}

analysis::blocking_graph script::graph() {
  std::istringstream input{bytes()};
  return analysis::build_blocking_graph(input, *this);
}

std::string script::violations() {
  std::istringstream input{bytes()};
  std::string lines;
  for (const analysis::violation& each : analysis::check_trace(input).first_violations) lines += each.text + '\n';
  return lines;
}

delays delays_of(const analysis::report& report) {
  delays found;
  for (const analysis::cause& cause : report.causes) {
    std::string culprit = cause.has_culprit() ? '[' + cause.thread.value_or("") + "] " : "";
    if (cause.site.function() != nullptr) culprit = cause.site.function()->function + ' ';
    for (const analysis::way& way : cause.ways) {
      const std::string key = culprit + std::string{to_string(way.kind)};
      if (way.delay_ns > way.backlog_ns) found[key] += (way.delay_ns - way.backlog_ns) / us;
      if (way.backlog_ns > 0) found[key + " backlog"] += way.backlog_ns / us;
    }
  }
  std::erase_if(found, [](const auto& each) { return each.second == 0; });
  return found;
}

}  // namespace ldb::test
