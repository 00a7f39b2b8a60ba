// The commands that ask a running process.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <sstream>

#include "profiler/analysis/thread_list.hpp"
#include "profiler/cli/attachment.hpp"
#include "profiler/cli/commands.hpp"
#include "profiler/cli/input.hpp"
#include "profiler/cli/staged_file.hpp"
#include "profiler/export/text.hpp"
#include "profiler/export/thread_list_text.hpp"
#include "profiler/format/control.hpp"

namespace ldb::cli {
namespace {

constexpr std::uint64_t longest_recording_ns = std::uint64_t{365} * 24 * 3600 * 1'000'000'000;
constexpr std::size_t most_thread_list_bytes = std::size_t{1} << 30;

volatile std::sig_atomic_t was_interrupted = 0;

// The first ends the recording in good order, and a second the command.
void end_recording_at_signals() {
  struct sigaction action{};
  action.sa_handler = [](int) { was_interrupted = 1; };
  action.sa_flags = SA_RESETHAND;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction earlier{};
    const bool is_ignored = sigaction(number, nullptr, &earlier) == 0 && earlier.sa_handler == SIG_IGN;
    if (!is_ignored || number != SIGHUP) sigaction(number, &action, nullptr);
  }
}

// Copies a trace to its file, and follows its blocks to see whether it is whole.
class trace_receiver {
 public:
  explicit trace_receiver(const std::string& path) : path_{path}, file_{path} {
    if (file_.is_terminal()) throw command_error{"a trace is not for a terminal; name a file with -o"};
  }

  void add(std::string_view bytes) {
    file_.write(bytes);
    total_bytes_ += bytes.size();
    while (!bytes.empty()) {
      const std::size_t passed = std::min(bytes.size(), left_in_block_);
      left_in_block_ -= passed;
      const std::string_view part =
          bytes.substr(passed, left_in_block_ == 0 ? trace::block_header_bytes - header_.size() : 0);
      header_ += part;
      bytes.remove_prefix(passed + part.size());
      if (header_.size() < trace::block_header_bytes) continue;
      const trace::block_header block =
          trace::decode_block_header(std::exchange(header_, {})).value_or(trace::block_header{});
      left_in_block_ = block.payload_bytes;
      has_end_ = block.type == trace::block_type::end;
    }
  }

  // What has come is kept, even if the process falls silent.
  void finish(attachment& process) {
    try {
      while (const std::optional<std::string> piece = process.receive_soon()) add(*piece);
    } catch (const silent_process& error) {
      if (total_bytes_ == 0) throw;
      complain(error.what());
    }
    if (total_bytes_ == 0)
      throw command_error{fmt::format("process {} ended before it sent a trace", process.process())};
    file_.commit();
    if (!has_end_ || left_in_block_ != 0)
      complain(
          "the trace was cut short: the process died, or this command fell too far behind. It reads up to its last "
          "whole block");
    if (path_ != "-")
      complain(fmt::format("wrote {} ({}). To read it, run: ldbprof report {}", path_,
                           exporting::size_text(static_cast<double>(total_bytes_)), path_));
  }

 private:
  const std::string path_;
  staged_file file_;
  std::size_t total_bytes_ = 0;
  std::size_t left_in_block_ = trace::file_header_bytes;
  std::string header_;
  bool has_end_ = false;
};

// As the process itself would name it, with a number if that is taken.
std::string unused_path(const attachment& process) {
  std::string program = process.program();
  std::ranges::replace(program, '/', '_');
  const std::string start = fmt::format("{}{}.{}", program.starts_with('-') ? "./" : "", program, process.process());
  std::string path = start + ".ldb";
  std::error_code ignored;
  for (int number = 1; std::filesystem::exists(path, ignored); ++number) path = fmt::format("{}.{}.ldb", start, number);
  return path;
}

}  // namespace

int run_record(const arguments& given) {
  using clock = std::chrono::steady_clock;
  const std::uint64_t length_ns = given.duration ? parse_nanoseconds("--for", *given.duration) : longest_recording_ns;
  if (length_ns == 0 || length_ns > longest_recording_ns)
    throw command_error{"--for must be more than zero and at most a year. Without it, Ctrl-C ends the recording"};
  std::optional<trace_receiver> trace;
  if (given.output) trace.emplace(*given.output);  // a path that cannot be written must not cost the process anything
  attachment process{given.process, control::record_request};
  if (!trace) trace.emplace(unused_path(process));

  end_recording_at_signals();
  if (!given.duration) complain(fmt::format("recording process {}; Ctrl-C ends it", process.process()));
  const auto end = clock::now() + std::chrono::nanoseconds{length_ns};
  for (auto now = clock::now(); now < end && was_interrupted == 0; now = clock::now()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - now);
    const std::optional<std::string> piece = process.receive(std::min(left, std::chrono::milliseconds{100}));
    if (!piece) {
      complain(fmt::format("process {} ended the recording early; most likely it has exited", process.process()));
      break;
    }
    trace->add(*piece);
  }
  process.finish_sending();
  trace->finish(process);
  return 0;
}

int run_dump(const arguments& given) {
  std::optional<trace_receiver> trace;
  if (given.output) trace.emplace(*given.output);
  attachment process{given.process, control::dump_request};
  if (!trace) trace.emplace(unused_path(process));
  trace->finish(process);
  return 0;
}

int run_threads(const arguments& given) {
  constexpr std::size_t usual_groups = 50;
  const std::size_t groups = parse_limit(given.limit, usual_groups);
  attachment process{given.process, control::threads_request};
  std::string bytes;
  while (const std::optional<std::string> piece = process.receive_soon()) {
    bytes += *piece;
    if (bytes.size() > most_thread_list_bytes) throw command_error{"the list of threads is larger than 1 GiB"};
  }
  std::istringstream input{std::move(bytes)};
  try {
    analysis::thread_list list = analysis::list_threads(input, *analysis::make_file_symbolizer());
    list.process.process_id = static_cast<std::uint64_t>(process.process());
    print(given.json ? exporting::thread_list_json(list) : exporting::thread_list_text(list, groups));
  } catch (const trace::format_error& error) {
    throw command_error{fmt::format("the answer of process {} {}", process.process(), error.what())};
  }
  return 0;
}

int run_describe(const std::vector<std::uint64_t>& threads) {
  try {
    print(exporting::chosen_threads_text(analysis::list_threads(std::cin, *analysis::make_file_symbolizer()), threads));
  } catch (const trace::format_error& error) {
    throw command_error{fmt::format("the list of threads {}", error.what())};
  }
  return 0;
}

}  // namespace ldb::cli
