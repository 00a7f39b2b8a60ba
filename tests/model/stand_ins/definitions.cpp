// Stands in for the source files that product.cpp leaves out, where their headers can stay. When the product calls
// something new that has no part in these protocols, define it here.
#include <array>
#include <cstdlib>
#include <ldb/result.hpp>
#include <string>

#include "base/check.hpp"
#include "sched/overflow.hpp"
#include "sched/worker.hpp"

namespace ldb {
namespace {

class wait_category final : public std::error_category {
  const char* name() const noexcept override { return "ldb"; }
  std::string message(int code) const override { return std::to_string(code); }
};

const wait_category wait_errors;

}  // namespace

const std::error_category& error_category() noexcept { return wait_errors; }

}  // namespace ldb

namespace ldb::detail {
namespace {

constexpr std::size_t stack_bytes = 64 << 10;
constexpr std::size_t most_stacks = 8;

alignas(16) std::array<std::array<std::byte, stack_bytes>, most_stacks> stack_memory;
atomic<std::size_t> stacks_taken{0};

}  // namespace

atomic<bool> recording{false};

void fatal(std::string_view message) noexcept {
  model::expect(false, std::string{message}.c_str());
  std::abort();
}

// Every atomic begins each schedule at its initial value.
stack_bounds stack_cache::take() noexcept {
  const std::size_t index = stacks_taken.fetch_add(1, relaxed);
  model::expect(index < most_stacks, "the scenario runs more than most_stacks threads");
  return {stack_memory[index].data(), stack_memory[index].data() + stack_bytes};
}

// Nothing is ever scarce.
gauge::gauge(const stack_pool& stacks, std::int64_t memory_limit) noexcept
    : stacks_{stacks}, heap_{nullptr}, memory_limit_{memory_limit} {}
void gauge::note_steering(std::int32_t) noexcept {}
void gauge::note_cancellation() noexcept {}
void worker::consult_policy(instant /*now*/) noexcept {}
void worker::release_held(instant /*now*/) noexcept {}
thread_record* worker::steer(thread_record& next, bool /*is_successor*/) noexcept { return &next; }

// No stack overflows.
void report_stack_overflows() noexcept {}
signal_stack::signal_stack() noexcept = default;
signal_stack::~signal_stack() = default;

}  // namespace ldb::detail
