#include "runtime/settings.hpp"

#include <cstdlib>
#include <mutex>
#include <set>
#include <stdexcept>

#include "base/check.hpp"
#include "base/immortal.hpp"
#include "base/quantity.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t min_buffer_bytes = 1 << 10;
constexpr std::size_t max_buffer_bytes = std::size_t{64} << 30;

constexpr std::chrono::microseconds shortest_tick{1};
constexpr std::chrono::microseconds shortest_sample_period{100};
constexpr std::chrono::seconds longest_period{1};

constexpr std::chrono::milliseconds shortest_long_period{100};
constexpr std::chrono::hours longest_long_period{24};
constexpr std::size_t min_dump_limit = 1 << 10;
constexpr std::size_t max_dump_limit = std::size_t{1} << 50;

template <typename Number>
std::optional<Number> within(std::optional<std::uint64_t> value, Number least, Number most) {
  if (!value || *value < static_cast<std::uint64_t>(least) || *value > static_cast<std::uint64_t>(most))
    return std::nullopt;
  return static_cast<Number>(*value);
}

std::optional<int> parse_workers(std::string_view text) {
  return normalized(text) == "auto" ? 0 : within(parse_count(text), 0, max_workers);
}

std::optional<io_backend> parse_backend(std::string_view text) {
  const std::string word = normalized(text);
  if (word == "uring" || word == "io_uring" || word == "io-uring" || word == "iouring") return io_backend::uring;
  if (word == "epoll") return io_backend::epoll;
  if (word == "auto" || word == "automatic") return io_backend::automatic;
  return std::nullopt;
}

std::optional<scheduling> parse_scheduler(std::string_view text) {
  const std::string word = normalized(text);
  if (word == "graph" || word == "auto" || word == "automatic") return scheduling::graph;
  if (word == "fifo") return scheduling::fifo;
  return std::nullopt;
}

std::optional<std::size_t> parse_memory_limit(std::string_view text) {
  const std::string word = normalized(text);
  if (parse_switch(word) == false || word == "none" || word == "unlimited" || word == "max") return 0;
  return within(parse_size(text), min_memory_limit, max_memory_limit);
}

std::optional<profile_mode> parse_profile_mode(std::string_view text) {
  const std::string word = normalized(text);
  if (const auto is_on = parse_switch(word)) return *is_on ? profile_mode::whole : profile_mode::off;
  if (word == "full" || word == "all") return profile_mode::whole;
  if (word == "flight" || word == "flight-recorder" || word == "flight_recorder") return profile_mode::flight;
  if (word == "adaptive") return profile_mode::adaptive;
  return std::nullopt;
}

std::optional<std::chrono::nanoseconds> parse_long_period(std::string_view text) {
  const auto interval = parse_duration(text);
  return interval && *interval >= shortest_long_period && *interval <= longest_long_period ? interval : std::nullopt;
}

std::optional<clock_choice> parse_clock(std::string_view text) {
  const std::string word = normalized(text);
  if (word == "auto" || word == "automatic" || word == "tsc") return clock_choice::automatic;
  if (word == "precise") return clock_choice::precise;
  if (word == "monotonic") return clock_choice::monotonic;
  return std::nullopt;
}

std::optional<std::optional<kernel_source>> parse_kernel_source(std::string_view text) {
  const std::string word = normalized(text);
  if (parse_switch(word) == true || word == "auto" || word == "automatic") return std::optional<kernel_source>{};
  if (parse_switch(word) == false) return kernel_source::none;
  if (word == "perf") return kernel_source::perf;
  if (word == "schedstat") return kernel_source::schedstat;
  if (word == "rusage" || word == "getrusage") return kernel_source::rusage;
  return std::nullopt;
}

std::optional<std::chrono::nanoseconds> parse_period(std::string_view text, std::chrono::nanoseconds shortest) {
  const auto period = parse_duration(text);
  const bool is_usable = period && (period->count() == 0 || (*period >= shortest && *period <= longest_period));
  return is_usable ? period : std::nullopt;
}

std::optional<std::chrono::nanoseconds> parse_tick(std::string_view text) { return parse_period(text, shortest_tick); }

std::optional<std::chrono::nanoseconds> parse_sample_period(std::string_view text) {
  return parse_switch(text) == false ? std::chrono::nanoseconds{0} : parse_period(text, shortest_sample_period);
}

std::optional<std::chrono::nanoseconds> parse_stall(std::string_view text) {
  return parse_switch(text) == false ? std::chrono::nanoseconds{0} : parse_long_period(text);
}

void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument{std::string{"ldb: config::"} + message};
}

}  // namespace

environment parse_environment(const std::function<const char*(const char*)>& lookup) {
  environment found;
  const auto read = [&](const char* name, auto& setting, auto parse, const std::string& forms) {
    const char* const text = lookup(name);
    if (text == nullptr || normalized(text).empty()) return;
    if (auto value = parse(text)) {
      auto& accepted = *value;
      setting = std::move(accepted);
    } else {
      found.complaints.push_back(std::string{name} + "=" + in_quotes(text) + " is ignored. Use " + forms + ".");
    }
  };
  const auto path = [](const char* text) { return std::optional<std::string>{text}; };
  const auto size_within = [](std::size_t least, std::size_t most) {
    return [=](std::string_view text) { return within(parse_size(text), least, most); };
  };

  read("LDB_WORKERS", found.workers, parse_workers, "a whole number from 1 to 1024, or auto");
  read("LDB_IO", found.io, parse_backend, "uring, epoll or auto");
  read("LDB_STACK", found.stack_bytes, size_within(min_stack_bytes, max_stack_bytes),
       std::string{size_forms} + ", from 32K to 1G");
  read("LDB_MAX_STACK", found.max_stack_bytes, size_within(min_stack_bytes, max_linked_stack_bytes),
       std::string{size_forms} + ", from 32K to 512G");
  read("LDB_SCHED", found.scheduler, parse_scheduler, "graph or fifo");
  read("LDB_MEMORY_LIMIT", found.memory_limit, parse_memory_limit, std::string{size_forms} + ", from 1M; or none");
  read("LDB_GUARD_CHUNKS", found.guard_chunks, parse_switch, std::string{switch_forms});
  read("LDB_SHUFFLE", found.shuffle_seed, parse_count, "a whole number, as the seed");
  read("LDB_PROFILE", found.profile, parse_profile_mode, "flight or adaptive; " + std::string{switch_forms});
  read("LDB_OUTPUT", found.output, path, "");
  read("LDB_SLOW", found.slow, parse_duration, std::string{duration_forms});
  read("LDB_BUFFER", found.buffer_bytes, size_within(min_buffer_bytes, max_buffer_bytes),
       std::string{size_forms} + ", from 1K to 64G");
  read("LDB_TICK", found.tick, parse_tick, std::string{duration_forms} + ", from 1us to 1s");
  read("LDB_SAMPLE", found.sample_period, parse_sample_period,
       std::string{duration_forms} + ", from 100us to 1s; or off");
  read("LDB_CLOCK", found.clock, parse_clock, "auto, precise or monotonic");
  read("LDB_KERNEL_EVENTS", found.kernel_events, parse_kernel_source, "auto, perf, schedstat, rusage or off");
  read("LDB_DUMP_INTERVAL", found.dump_interval, parse_long_period,
       std::string{duration_forms} + ", from 100ms to 24h");
  read("LDB_DUMP_LIMIT", found.dump_limit, size_within(min_dump_limit, max_dump_limit),
       std::string{size_forms} + ", from 1K");
  read("LDB_STALL", found.stall, parse_stall, std::string{duration_forms} + ", from 100ms to 24h; or off");
  // Whoever sets it at all most likely means to forbid.
  if (const char* const text = lookup("LDB_CONTROL"); text != nullptr && !normalized(text).empty()) {
    found.control = parse_switch(text).value_or(false);
    if (!parse_switch(text))
      found.complaints.push_back("LDB_CONTROL=" + in_quotes(text) + " is taken as 0. Use " + std::string{switch_forms} +
                                 ".");
  }
  read("LDB_GRAPH", found.graph, path, "");
  read("LDB_PROF", found.ldbprof, path, "");
  return found;
}

environment read_environment() {
  // A set-user-id program must not let its caller choose a file to write, or a program to run.
  environment found = parse_environment(secure_getenv);

  static std::mutex mutex;
  static immortal<std::set<std::string>> printed;
  const std::lock_guard lock{mutex};
  for (const std::string& complaint : found.complaints)
    if (printed->insert(complaint).second) warn(complaint);
  return found;
}

config resolved(config wanted, const environment& variables) {
  if (wanted.workers == 0) wanted.workers = variables.workers;
  if (wanted.io == io_backend::automatic) wanted.io = variables.io;
  if (wanted.stack_bytes == 0) wanted.stack_bytes = variables.stack_bytes;
  if (wanted.max_stack_bytes == 0) wanted.max_stack_bytes = variables.max_stack_bytes;
  if (!wanted.shuffle_seed) wanted.shuffle_seed = variables.shuffle_seed;
  if (wanted.scheduler == scheduling::automatic) wanted.scheduler = variables.scheduler;
  if (!wanted.memory_limit) wanted.memory_limit = variables.memory_limit;

  require(wanted.workers >= 0 && wanted.workers <= max_workers, "workers must be from 1 to 1024, or 0 for one per CPU");
  require(wanted.stack_bytes >= min_stack_bytes && wanted.stack_bytes <= max_stack_bytes,
          "stack_bytes must be from 32 KiB to 1 GiB, or 0 for the default");
  require(wanted.max_stack_bytes >= min_stack_bytes && wanted.max_stack_bytes <= max_linked_stack_bytes,
          "max_stack_bytes must be from 32 KiB to 512 GiB, or 0 for the default");
  const std::size_t memory_limit = wanted.memory_limit.value_or(0);
  require(memory_limit == 0 || (memory_limit >= min_memory_limit && memory_limit <= max_memory_limit),
          "memory_limit must be from 1 MiB to 1 PiB, or 0 for none");
  require(wanted.grace.count() >= 0, "grace must not be negative");
  require(wanted.blocking_threads > 0, "blocking_threads must be at least 1");
  return wanted;
}

}  // namespace ldb::detail
