#include "profiler/recorder/output.hpp"

#include <optional>
#include <utility>

#include "base/check.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t most_unwritten_bytes = 64 << 10;

}  // namespace

// A pass makes one system call, unless it has much to write. The scanner may be waiting for the drain's CPU.
void file_destination::write(std::string_view bytes) {
  unwritten_ += bytes;
  if (unwritten_.size() >= most_unwritten_bytes) flush();
}

void file_destination::flush() {
  const int error = file_ ? write_fully(file_.get(), unwritten_) : 0;
  unwritten_.clear();
  if (error == 0) return;
  error_ = error;
  warn("cannot write the trace " + in_quotes(path_) + ": " + error_text(error) +
       ". Recording stops here; the program goes on, and the file reads up to its last whole block");
  file_ = unique_fd{};
}

void file_destination::close() noexcept {
  try {
    flush();
  } catch (const std::bad_alloc&) {  // for the message about a failed write
    unwritten_.clear();
  }
  file_ = unique_fd{};
}

output::output(std::shared_ptr<destination> bytes, trace::process_info process, std::size_t block_bytes)
    : bytes_{std::move(bytes)},
      process_{std::move(process)},
      writer_{[this](std::string_view block) { bytes_->write(block); }, process_, block_bytes},
      definitions_{dictionary::of_process(), writer_} {}

void output::skip_the_past() {
  for (const trace::event_kind kind : {trace::event_kind::skip_begin, trace::event_kind::skip_end})
    writer_.add(trace::event{.kind = kind, .worker = trace::no_worker});
}

void output::describe_runtime(std::size_t workers, const std::string& io_backend) {
  if (process_.workers != 0) return;
  process_.workers = workers;
  process_.io_backend = io_backend;
  writer_.describe(process_);
}

void output::begin_pass(bool has_samples, std::uint64_t lost_events) {
  definitions_.catch_up();
  if (has_samples) definitions_.update_mappings();
  count_losses(lost_events);
}

void output::end_pass(std::uint64_t) {
  writer_.flush();
  bytes_->flush();
}

void output::finish(std::uint64_t now, const trace::graph_summary& graph) {
  if (!graph.edges.empty()) {
    definitions_.catch_up();
    writer_.add_resources(graph);
  }
  writer_.finish(now);
  bytes_->close();
}

prologue::prologue()
    : writer_{[this](std::string_view block) {
                if (trace::type_of_block(block) == trace::block_type::events) blocks_ += block;
              },
              {}} {
  writer_.add(trace::event{.kind = trace::event_kind::skip_begin, .worker = trace::no_worker});
}

std::string prologue::finish(std::uint64_t time, const std::set<std::uint16_t>& losing_workers) {
  writer_.add(trace::event{.time = time, .kind = trace::event_kind::skip_end, .worker = trace::no_worker});
  for (const std::uint16_t worker : losing_workers)
    writer_.add(trace::event{.time = time, .kind = trace::event_kind::loss_begin, .worker = worker});
  writer_.flush();
  return std::move(blocks_);
}

class midway_output::waiting_room final : public destination {
 public:
  explicit waiting_room(std::shared_ptr<destination> next) noexcept : next_{std::move(next)} {}

  void write(std::string_view block) override {
    if (!waiting_ || trace::type_of_block(block) != trace::block_type::events) return next_->write(block);
    *waiting_ += block;
  }
  void flush() override { next_->flush(); }
  void close() noexcept override { next_->close(); }

  void open(std::string_view first) {
    if (!waiting_) return;
    next_->write(first);
    next_->write(*waiting_);
    waiting_.reset();
  }

 private:
  const std::shared_ptr<destination> next_;
  std::optional<std::string> waiting_{std::in_place};
};

midway_output::midway_output(std::shared_ptr<destination> bytes, trace::process_info process)
    : output{std::make_shared<waiting_room>(std::move(bytes)), std::move(process)} {}

void midway_output::put_in_front(std::string_view blocks) {
  definitions_.catch_up();
  writer_.flush_definitions();
  static_cast<waiting_room&>(*bytes_).open(blocks);
}

void midway_output::finish(std::uint64_t now, const trace::graph_summary& graph) {
  put_in_front(prologue{}.finish(0));  // if it has none by now
  output::finish(now, graph);
}

}  // namespace ldb::detail
