// The unwinder is given real registers and a real stack: this process's own. The weights are checked on made-up
// samples.
#include <gtest/gtest.h>
#include <link.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <array>
#include <cstdlib>
#include <span>

#include "profiler/analysis/module_code.hpp"
#include "profiler/recorder/x86_64/registers.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using trace::sample;
using trace::sample_kind;

trace::definitions own_modules() {
  trace::definitions defined;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* erased) {
        auto& found = *static_cast<trace::definitions*>(erased);
        const std::string path = *object->dlpi_name != '\0' ? object->dlpi_name : "/proc/self/exe";
        for (const Elf64_Phdr& segment : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
          const std::uint64_t start = object->dlpi_addr + segment.p_vaddr;
          found.mappings.push_back(
              {static_cast<trace::module_id>(found.modules.size()), object->dlpi_addr, start, start + segment.p_memsz});
        }
        found.modules.push_back({path, ""});
        return 0;
      },
      &defined);
  return defined;
}

sample taken;
const volatile char* stack_top = nullptr;

[[gnu::noinline, gnu::no_sanitize_address]] void take_sample() {
  static ucontext_t context;
  getcontext(&context);
  taken = {.known_registers = (1U << taken.registers.size()) - 1};
  for (std::size_t number = 0; number < taken.registers.size(); ++number)
    taken.registers[number] =
        static_cast<std::uint64_t>(context.uc_mcontext.gregs[detail::context_slot_of_register[number]]);
  std::string& bytes = taken.stack.emplace_back(trace::stack_piece{taken.registers[sample::stack_pointer], ""}).bytes;
  for (auto* next = reinterpret_cast<const volatile char*>(taken.stack[0].address); next < stack_top; ++next)
    bytes += *next;
}

int compare_items(const void*, const void*) {
  take_sample();
  return 0;
}

[[gnu::noinline]] void sort_items() {
  std::array items{1, 2};
  std::qsort(items.data(), items.size(), sizeof items[0], compare_items);
}

[[gnu::noinline]] void call_through(void (*function)()) { function(); }

[[gnu::noinline]] void sample_under(void (*function)()) {
  stack_top = static_cast<const char*>(__builtin_frame_address(0));
  call_through(function);
}

// Only this file's.
std::string unwound(const trace::definitions& defined = own_modules()) {
  analysis::unwinder unwinder;
  std::string names;
  for (const trace::frame& frame : unwinder.unwind(taken, defined))
    if (const std::string name = unwinder.function_of(frame, defined); name.starts_with("ldb::test::"))
      names += name.substr(name.rfind(':') + 1) + ' ';
  return names;
}

void forget_frame_pointer() { taken.known_registers = 1U << sample::stack_pointer | 1U << sample::instruction_pointer; }

TEST(unwinder, passes_through_the_c_library) {
  sample_under(sort_items);
  EXPECT_EQ(unwound(), "take_sample compare_items sort_items call_through sample_under ");
}

TEST(unwinder, stops_in_a_library_that_has_changed) {
  sample_under(sort_items);
  trace::definitions defined = own_modules();
  for (trace::module_info& module : std::span{defined.modules}.subspan(2)) module.build_id = "another";
  EXPECT_EQ(unwound(defined), "take_sample compare_items ");
}

TEST(unwinder, finds_the_frame_record_after_a_direct_or_an_indirect_call) {
  sample_under(sort_items);
  forget_frame_pointer();
  EXPECT_EQ(unwound(), "take_sample compare_items sort_items call_through sample_under ");
  sample_under(take_sample);
  forget_frame_pointer();
  EXPECT_EQ(unwound(), "take_sample call_through sample_under ");
}

TEST(unwinder, takes_no_other_function_s_record_for_the_missing_one) {
  sample_under([] { compare_items(nullptr, nullptr); });
  forget_frame_pointer();
  const std::uint64_t return_address = taken.registers[sample::frame_pointer] + 8 - taken.stack[0].address;
  taken.stack[0].bytes.replace(return_address, 8, 8, '\0');
  EXPECT_EQ(unwound(), "take_sample ");
}

TEST(unwinder, believes_its_own_vdso_only_with_the_recorded_build_id) {
  if (getauxval(AT_SYSINFO_EHDR) == 0) GTEST_SKIP() << "this kernel has no vDSO";
  const std::string build_id = analysis::elf_file::own_vdso()->build_id();
  EXPECT_EQ((analysis::module_code{{"linux-vdso.so.1", build_id}}.is_readable()), !build_id.empty());
  EXPECT_FALSE((analysis::module_code{{"linux-vdso.so.1", "another"}}.is_readable()));
}

class long_turns : public testing::Test {
 protected:
  long_turns() {
    s.chain({{},
             {{"compute", "/src/server.cpp", 10}},
             {{"std::endl", "/usr/include/c++/ostream", 5, true}, {"compute", "/src/server.cpp", 20}}});
    s.writer().set_mappings({{1, 0, 0, 100}});
  }

  void add(std::uint64_t microseconds, sample_kind kind, std::uint64_t line, std::uint64_t turn_began = 0) {
    sample next{microseconds * us,
                turn_began * us,
                1,
                0,
                kind,
                1U << sample::stack_pointer | 1U << sample::instruction_pointer};
    next.registers[sample::instruction_pointer] = line / 10 - 1;
    s.writer().add(next);
  }

  script s;
};

TEST_F(long_turns, a_sample_stands_for_the_time_since_the_last_less_preemptions) {
  s.at(1200).kernel(trace::event_kind::worker_off, 1).at(1700).kernel(trace::event_kind::worker_on);
  add(1000, sample_kind::in_user_code, 10);
  add(4000, sample_kind::blocked, 20);
  add(9200, sample_kind::running, 10, 8000);
  const analysis::long_turn_function found = s.functions().long_turns.at(0);
  EXPECT_EQ(found.name, "compute");
  EXPECT_EQ(found.time_ns, 4700 * us);
  EXPECT_EQ(found.places.at(0).place, (analysis::sampled_place{{"compute", "server.cpp:20"}, "std::endl", ""}));
  EXPECT_EQ(found.places.at(0).blocked_ns, 2500 * us);
  EXPECT_EQ(found.places.at(1).time_ns, 2200 * us);
}

TEST_F(long_turns, the_share_of_a_system_call_comes_from_samples_that_can_land_in_one) {
  for (std::uint64_t time = 1000; time <= 40'000; time += 1000) {
    const bool is_fair = time % 4000 == 0;
    add(time, is_fair ? sample_kind::running : sample_kind::in_user_code, is_fair && time > 4000 ? 20 : 10);
  }
  const analysis::long_turn_function found = s.functions().long_turns.at(0);
  EXPECT_FALSE(found.is_biased);
  EXPECT_EQ(found.places.at(0).place.library_call, "std::endl");
  EXPECT_EQ(found.places.at(0).time_ns, 36 * ms);
  EXPECT_EQ(found.time_ns, 40 * ms);
}

}  // namespace
}  // namespace ldb::test
