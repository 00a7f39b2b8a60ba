// Where the drain sends what it collects. A recorder may have several at once: a flight recording, say, and a tool that
// has attached. Once one has been added, only the drain calls it.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/file.hpp"
#include "profiler/format/writer.hpp"
#include "profiler/recorder/definition_feed.hpp"
#include "profiler/recorder/pace.hpp"

namespace ldb::detail {

// For the bytes of a trace. It must not keep the drain waiting for long.
class destination {
 public:
  virtual ~destination() = default;
  virtual void write(std::string_view bytes) = 0;
  virtual void flush() {}
  virtual void close() noexcept {}
};

// After a failed write it says so, and drops the rest.
class file_destination final : public destination {
 public:
  file_destination(unique_fd file, std::string path) noexcept : file_{std::move(file)}, path_{std::move(path)} {}

  void write(std::string_view bytes) override;
  void flush() override;
  void close() noexcept override;

  int error() const noexcept { return error_; }

 private:
  unique_fd file_;
  const std::string path_;
  std::string unwritten_;
  int error_ = 0;
};

// Events in order of time, with the latency of the slowest request that ends among them.
struct event_batch {
  std::span<const trace::event> events;
  std::uint64_t slowest_ns = 0;
};

// Times are nanoseconds since it was added.
class output {
 public:
  output(const output&) = delete;
  virtual ~output() = default;

  virtual effort wanted_effort() const noexcept { return effort::full; }

  // A pass calls these in this order, the three in the middle any number of times.
  void begin_pass(bool has_samples, std::uint64_t lost_events);
  virtual void add(const trace::sample& taken) { writer_.add(taken); }
  virtual void add(const trace::zone_run& run) { writer_.add(run); }
  virtual void add(const event_batch& batch) { writer_.add(batch.events); }
  virtual void end_pass(std::uint64_t now);

  // After a pass.
  virtual void finish(std::uint64_t now, const trace::graph_summary& graph);

  // In place of finish(), when there is no memory for that.
  void abandon() noexcept { bytes_->close(); }

  // Before it is added, if threads may have run already.
  void skip_the_past();

  // For a recording that began before there was a runtime to describe.
  void describe_runtime(std::size_t workers, const std::string& io_backend);

 protected:
  output(std::shared_ptr<destination> bytes, trace::process_info process,
         std::size_t block_bytes = trace::writer::usual_block_bytes);

  virtual void count_losses(std::uint64_t total) { writer_.set_lost_events(total); }

  const std::shared_ptr<destination> bytes_;
  trace::process_info process_;
  trace::writer writer_;
  definition_feed definitions_;
};

// Records everything, from the program's start.
class whole_output final : public output {
 public:
  whole_output(std::shared_ptr<destination> bytes, trace::process_info process)
      : output{std::move(bytes), std::move(process)} {}
};

// The blocks of events that are to stand in front of a trace's others.
class prologue {
 public:
  prologue();
  prologue(const prologue&) = delete;

  void add(std::span<const trace::event> events) { writer_.add(events); }

  // The next block must have `time` as its base.
  std::string finish(std::uint64_t time, const std::set<std::uint16_t>& losing_workers = {});

 private:
  std::string blocks_;
  trace::writer writer_;
};

// Records everything from some later moment on. Finding out what was going on then takes a while, and meanwhile the
// events wait in memory.
class midway_output final : public output {
 public:
  midway_output(std::shared_ptr<destination> bytes, trace::process_info process);

  // Those of a prologue that ends at time zero.
  void put_in_front(std::string_view blocks);

  void finish(std::uint64_t now, const trace::graph_summary& graph) override;

 private:
  class waiting_room;
};

}  // namespace ldb::detail
