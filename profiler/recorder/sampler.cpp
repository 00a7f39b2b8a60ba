#include "profiler/recorder/sampler.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/backoff.hpp"
#include "profiler/recorder/kernel_switches.hpp"
#include "profiler/recorder/own_memory.hpp"
#include "profiler/recorder/x86_64/interrupted_call.hpp"
#include "profiler/recorder/x86_64/registers.hpp"

namespace ldb::detail {
namespace {

// Its default is to be ignored, debuggers pass it on in silence, and few programs use it.
constexpr int sample_signal = SIGURG;

// A request interrupts the worker this many times in a period, until it finds it in user mode. One that has not by the
// next period is withdrawn for a while, for those interrupts slow a long system call down.
constexpr std::int64_t tries_in_a_period = 4;
constexpr unsigned skipped_requests = 8;

// A long turn is sampled ever more thinly, which bounds the cost to a program that computes for seconds on end.
constexpr std::uint64_t samples_per_turn_length = 16;
constexpr std::uint64_t longest_interval_in_periods = 20;

constexpr std::size_t unknown_stack_bytes = 1024;

constinit thread_local sampling_hooks own_hooks [[gnu::tls_model("initial-exec")]];
struct sigaction programs_action{};
std::array<char, 2> timer_marks{};  // a timer's signal points to that of its sampler's use

void on_sample_signal(int number, siginfo_t* cause, void* context) {
  const auto use = reinterpret_cast<std::uintptr_t>(cause->si_value.sival_ptr) -
                   reinterpret_cast<std::uintptr_t>(timer_marks.data());
  const bool by_timer = cause->si_code == SI_TIMER && use < timer_marks.size();
  const bool by_request = cause->si_code == POLL_IN && cause->si_fd == own_hooks.request_descriptor.load(relaxed);
  if (by_timer || by_request) {
    const int saved_errno = errno;
    own_hooks.is_in_handler.store(true, seq_cst);
    if (sampler* const own = own_hooks.samplers[by_timer ? use : 0].load(seq_cst))
      own->on_signal(by_timer ? trace::sample_kind::running : trace::sample_kind::in_user_code,
                     *static_cast<const ucontext_t*>(context));
    own_hooks.is_in_handler.store(false, release);
    repeat_interrupted_wait(*static_cast<ucontext_t*>(context));
    errno = saved_errno;
  } else if (programs_action.sa_handler != SIG_DFL && programs_action.sa_handler != SIG_IGN) {
    if ((programs_action.sa_flags & SA_SIGINFO) != 0) return programs_action.sa_sigaction(number, cause, context);
    programs_action.sa_handler(number);
  }
}

void install_handler() {
  static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction ours{};
    ours.sa_sigaction = on_sample_signal;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigfillset(&ours.sa_mask);  // so that no other handler jumps out of this one
    sigaction(sample_signal, &ours, &programs_action);
  });
}

std::optional<timer_t> make_cpu_timer(const observed_thread& worker, sampler_use use) noexcept {
  sigevent delivery{};
  delivery.sigev_notify = SIGEV_THREAD_ID;
  delivery.sigev_signo = sample_signal;
  delivery.sigev_value.sival_ptr = &timer_marks[static_cast<std::size_t>(use)];
  delivery._sigev_un._tid = worker.id;
  clockid_t cpu_time{};
  timer_t timer{};
  if (pthread_getcpuclockid(worker.handle, &cpu_time) != 0 || timer_create(cpu_time, &delivery, &timer) != 0)
    return std::nullopt;
  return timer;
}

unique_fd open_request_event(pid_t thread, std::int64_t period) noexcept {
  perf_event_attr wanted{};
  wanted.config = PERF_COUNT_SW_TASK_CLOCK;
  wanted.sample_period = static_cast<std::uint64_t>(period / tries_in_a_period);
  wanted.disabled = 1;
  unique_fd event = open_perf_event(thread, wanted);
  const f_owner_ex owner{F_OWNER_TID, thread};
  const bool signals = event && fcntl(event.get(), F_SETOWN_EX, &owner) == 0 &&
                       fcntl(event.get(), F_SETSIG, sample_signal) == 0 && fcntl(event.get(), F_SETFL, O_ASYNC) == 0;
  return signals ? std::move(event) : unique_fd{};
}

using system_call_text = std::array<char, 256>;

// "running", or numbers that end in the stack pointer and the instruction pointer.
std::string_view read_system_call(const unique_fd& file, system_call_text& text) noexcept {
  const ssize_t count = pread(file.get(), text.data(), text.size() - 1, 0);
  return {text.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

}  // namespace

observed_thread observed_thread::current() noexcept { return {gettid(), pthread_self(), &own_words(), &own_hooks}; }

sampler::sampler(const observed_thread& worker, sampler_use use, const thread_words& words, stack_finder stacks,
                 const tick_clock& clock, std::int64_t period, bool may_use_perf)
    : hooks_{*worker.hooks},
      use_{use},
      words_{words},
      stacks_{stacks},
      clock_{clock},
      period_{period},
      period_ticks_{clock.ticks_in(period)},
      on_request_{may_use_perf ? open_request_event(worker.id, period) : unique_fd{}},
      system_call_{open_task_file(worker.id, "syscall")} {
  install_handler();
  if (on_request_) hooks_.request_descriptor.store(on_request_.get(), relaxed);
  hooks_.samplers[static_cast<std::size_t>(use)].store(this, release);
  timer_ = make_cpu_timer(worker, use);
  run_timer(true);
}

// The handler uses the descriptors, whose numbers may soon be another's.
sampler::~sampler() {
  hooks_.samplers[static_cast<std::size_t>(use_)].store(nullptr, seq_cst);
  for (backoff patience; hooks_.is_in_handler.load(seq_cst);) patience.wait();
  if (timer_) timer_delete(*timer_);
  if (on_request_) withdraw_request();  // a forked child may keep the event alive
}

bool sampler::is_signal_awaited() noexcept {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return sigismember(&blocked, sample_signal) == 1 && sigismember(&blocked, SIGVTALRM) == 0;
}

void sampler::unblock_signal() noexcept {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, sample_signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
}

void sampler::run_timer(bool runs) noexcept {
  if (!timer_ || std::exchange(timer_runs_, runs) == runs) return;
  const timespec period = to_timespec(runs ? period_ : 0);
  const itimerspec every{period, period};
  timer_settime(*timer_, 0, &every, nullptr);
}

bool sampler::is_due(std::uint64_t now, std::uint64_t last) const noexcept {
  const std::uint64_t began = words_.turn_began.load(relaxed);
  const trace::thread_id thread = words_.thread.load(relaxed);
  if (thread == trace::no_thread || thread == unknown_turn || now < began + period_ticks_) return false;
  return now >= last + std::clamp((now - began) / samples_per_turn_length, period_ticks_,
                                  longest_interval_in_periods * period_ticks_);
}

bool sampler::begin_filling(trace::sample_kind kind) noexcept {
  if (state expected = state::empty; !state_.compare_exchange_strong(expected, state::filling, acquire)) return false;
  taken_.time = clock_.after();
  taken_.turn_began = words_.turn_began.load(relaxed);
  taken_.thread = words_.thread.load(relaxed);
  taken_.kind = kind;
  return true;
}

void sampler::copy_stack() noexcept {
  const std::uintptr_t stack_pointer = taken_.registers[trace::sample::stack_pointer];
  std::size_t found = stacks_.find(stacks_.context, stack_pointer, words_.stack_top.load(relaxed), pieces_);
  if (found == 0) pieces_[found++] = {stack_pointer, stack_pointer + unknown_stack_bytes};

  std::span<std::byte> room{bytes_};
  for (piece_count_ = 0; piece_count_ < found && !room.empty(); ++piece_count_) {
    address_range& piece = pieces_[piece_count_];
    const std::size_t count = read_own_memory(piece.start, room.first(std::min(room.size(), piece.end - piece.start)));
    piece.end = piece.start + count;
    room = room.subspan(count);
  }
}

void sampler::withdraw_request() noexcept {
  ioctl(on_request_.get(), PERF_EVENT_IOC_DISABLE, 0);
  is_requested_.store(false, release);
}

void sampler::request(std::uint64_t now) noexcept {
  if (requests_to_skip_ > 0) {
    --requests_to_skip_;
  } else if (!is_requested_.exchange(true, acquire)) {
    requested_at_ = now;
    ioctl(on_request_.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void sampler::on_signal(trace::sample_kind kind, const ucontext_t& interrupted) noexcept {
  const bool by_timer = kind == trace::sample_kind::running;
  if (!by_timer) withdraw_request();
  const bool is_switching = words_.turn.load(relaxed) % 2 != 0;
  if (is_switching || !is_due(clock_.after(), by_timer ? last_by_timer_ : 0) || !begin_filling(kind)) return;
  if (by_timer) last_by_timer_ = taken_.time;

  for (std::size_t number = 0; number < taken_.registers.size(); ++number)
    taken_.registers[number] =
        static_cast<std::uint64_t>(interrupted.uc_mcontext.gregs[context_slot_of_register[number]]);
  taken_.known_registers = (1U << taken_.registers.size()) - 1;
  copy_stack();
  state_.store(state::full, release);
}

// False if it is not blocked.
bool sampler::sample_if_blocked() noexcept {
  const std::uint64_t turn = words_.turn.load(acquire);
  system_call_text text{};
  const std::string_view before = read_system_call(system_call_, text);
  const std::size_t last = before.rfind(" 0x");
  const std::size_t second_last = last != std::string_view::npos ? before.rfind(" 0x", last - 1) : last;
  if (second_last == std::string_view::npos) return false;
  if (!begin_filling(trace::sample_kind::blocked)) return true;

  taken_.registers = {};
  taken_.registers[trace::sample::stack_pointer] = std::strtoull(&text[second_last], nullptr, 16);
  taken_.registers[trace::sample::instruction_pointer] = std::strtoull(&text[last], nullptr, 16);
  taken_.known_registers = 1U << trace::sample::stack_pointer | 1U << trace::sample::instruction_pointer;
  copy_stack();

  system_call_text again{};
  const bool has_stayed = read_system_call(system_call_, again) == before && words_.turn.load(acquire) == turn;
  const bool is_sound = has_stayed && turn % 2 == 0 && taken_.thread != trace::no_thread;
  state_.store(is_sound ? state::full : state::empty, release);
  return true;
}

trace::sample sampler::take() {
  trace::sample whole = taken_;
  const char* next = reinterpret_cast<const char*>(bytes_.data());
  for (const address_range& piece : std::span{pieces_}.first(piece_count_)) {
    whole.stack.push_back({piece.start, {next, piece.end - piece.start}});
    next += piece.end - piece.start;
  }
  state_.store(state::empty, release);
  return whole;
}

std::optional<trace::sample> sampler::attend(std::uint64_t now) {
  if (state_.load(acquire) == state::full) {
    if (taken_.kind == trace::sample_kind::running) last_attended_ = std::max(last_attended_, taken_.time);
    return take();
  }
  if (is_requested_.load(relaxed) && now >= requested_at_ + period_ticks_) {
    withdraw_request();
    requests_to_skip_ = skipped_requests;
  }
  if (words_.turn_began.load(relaxed) > last_attended_) run_timer(true);
  if (!is_due(now, last_attended_)) return std::nullopt;
  last_attended_ = now;
  const bool is_blocked = sample_if_blocked();
  // A wait that a signal interrupts starts again from the top, so a long one must get none.
  run_timer(!is_blocked);
  if (!is_blocked && on_request_) request(now);
  return state_.load(acquire) == state::full ? std::optional{take()} : std::nullopt;
}

}  // namespace ldb::detail
