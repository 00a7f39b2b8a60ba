// Calls that leave the program's own code, and come back to it.
#include <dlfcn.h>
#include <execinfo.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <sstream>
#include <string>

#include "tests/linked/foreign.hpp"
#include "tests/linked/harness.hpp"

namespace ldb::test {
namespace {

CASE(calls_the_c_library) {
  char text[64];
  REQUIRE(std::snprintf(text, sizeof text, "%s %d %.3f %Lg", opaque("a"), opaque(42), 0.5, 1e300L) == 17);
  REQUIRE(std::strcmp(text, "a 42 0.500 1e+300") == 0);
  REQUIRE(std::snprintf(nullptr, 0, "%.*f", opaque(9000), 1e300) == 9302);  // tens of kilobytes of alloca
  REQUIRE(std::strtod(opaque("2.5e3"), nullptr) == 2500);

  const std::time_t moment = 86'400;
  std::tm fields{};
  REQUIRE(std::strftime(text, sizeof text, "%F", gmtime_r(&moment, &fields)) == 10);
  REQUIRE(std::strcmp(text, "1970-01-02") == 0);

  errno = 0;
  REQUIRE(std::fopen("/dev/null/file", "r") == nullptr && errno == ENOTDIR);
}

// These run on the caller's chunk.
CASE(calls_the_leaves_of_the_c_library) {
  static char source[1 << 16];
  static char copy[sizeof source];
  for (const std::size_t each : {1, 31, 300, 65'000}) {
    const std::size_t count = opaque(each);
    std::memset(source, 'x', count);
    source[count] = '\0';
    std::memcpy(copy, opaque(source), count + 1);
    std::memmove(copy + 1, copy, count - 1);
    REQUIRE(std::strlen(copy) == count && std::memcmp(copy, source, count) == 0 && std::strcmp(copy, source) == 0);
    REQUIRE(std::memchr(copy, 'y', count) == nullptr && std::strchr(copy, 'x') == copy);
  }
}

CASE(calls_the_standard_library) {
  std::map<int, std::string> names;
  for (int key = 0; key < 50; ++key) names[key * 37 % 50] = std::string(30, 'x') + std::to_string(key);
  for (int key = 0; key < 50; key += 2) names.erase(key);
  REQUIRE(names.size() == 25 && names.rbegin()->first == 49 && names.at(37).ends_with("x1"));

  std::stringstream stream;
  stream << 1.25 << ' ' << std::hex << 255;
  double number = 0;
  std::string word;
  REQUIRE(stream >> number >> word && number == 1.25 && word == "ff");
}

// No call shows in the source, or before code is generated.
CASE(calls_the_compilers_helpers) {
  volatile __int128 wide = __int128{1} << 100;
  volatile __float128 precise = 1.5;
  volatile long double extended = 7.5L;
  REQUIRE(wide / (wide / 8 + 1) == 7);
  REQUIRE(precise * precise == 2.25);
  REQUIRE(__builtin_fmodl(extended, 2) == 1.5L && __builtin_fmal(extended, extended, extended) == 63.75L);
}

struct own_object final : foreign::both {
  long first(long value) const override { return left_value - value; }

  long second(long a, long b, long c, long d, long e, long f, long on_stack) const override {
    char local[700];
    paint(local, sizeof local, 1);
    return right_value - a - b - c - d - e - f - on_stack;
  }

  long sum(int count, ...) const override {
    std::va_list numbers;
    va_start(numbers, count);
    const long total = right_value - foreign::sum_list(count, numbers);
    va_end(numbers);
    return total;
  }
};

CASE(calls_virtual_functions_of_a_library) {
  const foreign::both* const object = foreign::make_both();
  const foreign::right* const second_base = opaque(object);
  REQUIRE(object->first(4) == 108);
  REQUIRE(second_base->second(1, 2, 3, 4, 5, 6, 7) == 2035);
  REQUIRE(second_base->sum(8, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L) == 2036);
  REQUIRE(dynamic_cast<const foreign::left*>(second_base) == object);
  delete second_base;
}

CASE(calls_its_own_virtual_functions_through_thunks) {
  const own_object object;
  const auto* const second_base = opaque<const foreign::right*>(&object);
  REQUIRE(opaque<const foreign::left*>(&object)->first(4) == 96);
  REQUIRE(second_base->second(1, 2, 3, 4, 5, 6, 7) == 1972);
  REQUIRE(second_base->sum(8, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L) == 1964);
  REQUIRE(foreign::call_second(object) == 1972 + 1970);
}

long thrice(long value) { return 3 * value; }
[[gnu::noinline]] long tail_call(long (*function)(long), long value) { return function(value); }
[[gnu::noinline]] long tail_call_to_library(long value) { return foreign::twice(value + 1); }

CASE(calls_through_pointers) {
  REQUIRE(opaque(&foreign::twice)(4) == 8 && opaque(&thrice)(4) == 12);
  REQUIRE(tail_call(opaque(&foreign::twice), 5) == 10 && tail_call(opaque(&thrice), 5) == 15);
  REQUIRE(tail_call_to_library(opaque(5)) == 12);
  const auto found = reinterpret_cast<long (*)(const char*)>(dlsym(RTLD_NEXT, "atol"));
  REQUIRE(found != nullptr && found("77") == 77);
}

[[gnu::target_clones("avx2", "default")]] long cloned(long value) { return foreign::twice(value) + 1; }

CASE(calls_a_function_that_the_loader_chooses) { REQUIRE(cloned(opaque(3)) == 7); }

// Each round needs the library's whole room again, so they cannot all share a chunk.
void call_back_and_forth(int rounds, void (*innermost)()) {
  char local[100 << 10];
  paint(local, sizeof local, rounds);
  rounds == 0 ? innermost() : foreign::call_back([=] { call_back_and_forth(rounds - 1, innermost); });
  REQUIRE(is_painted(local, sizeof local, rounds));
}

CASE(parks_inside_callbacks) {
  int numbers[] = {3, 1, 2};
  std::qsort(numbers, 3, sizeof(int), [](const void* one, const void* other) {
    park();
    return *static_cast<const int*>(one) - *static_cast<const int*>(other);
  });
  REQUIRE(numbers[0] == 1 && numbers[1] == 2 && numbers[2] == 3);
  call_back_and_forth(8, park);
}

MIGRATING_CASE(migrates_inside_callbacks) {
  across_chunks([] { foreign::call_back([] { across_chunks(migrate); }); });
  scribble_on_spare_chunks();
}

CASE(loads_a_plugin_that_parks) {
  void* const plugin = dlopen("libplugin.so", RTLD_LAZY);
  REQUIRE(plugin != nullptr);
  const auto entry = reinterpret_cast<long (*)(int, void (*)())>(dlsym(plugin, "park_in_plugin"));
  REQUIRE(entry != nullptr && entry(100, [] { across_chunks(park); }) == 200);
  REQUIRE(dlclose(plugin) == 0);
}

thread_local long plain_counter = 0;
thread_local std::string constructed_text(40, 'x');

CASE(uses_thread_local_variables) {
  plain_counter = foreign::counter = depth();
  across_chunks([] { ++plain_counter, ++foreign::counter; });
  REQUIRE(plain_counter == depth() + 1 && foreign::read_counter() == depth() + 1);
}

CASE(constructs_a_thread_local_variable) { REQUIRE(constructed_text.size() == 40); }

CASE(takes_a_backtrace) {
  static void* addresses[1000];
  const int here = backtrace(addresses, 1000);
  void* const outermost = addresses[here - 1];
  across_chunks([&] {
    const int there = backtrace(addresses, 1000);
    REQUIRE(there > here + 24 && addresses[there - 1] == outermost);
  });
}

}  // namespace
}  // namespace ldb::test
