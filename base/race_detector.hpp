// What an ordinary build of ldb tells ThreadSanitizer, in a program that has it. Its functions are weak symbols, so any
// other program pays one branch for each call here.
//
// The sanitizer sees none of the library's atomics, but it does see its calls of malloc, memcpy, mutexes and the
// kernel.
//
// 1. Each primitive says what it orders. Otherwise a correct program would get reports.
// 2. Switches order nothing, and the library's own work is hidden. Otherwise two threads that shared a worker, or a
//    lock of the library's, would seem ordered, and their race would go unreported.
//
// A library that is itself built with the sanitizer does neither: there it checks the library's own atomics.
#pragma once

#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizer chose these names
extern "C" {
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
[[gnu::weak]] void __tsan_read_range(void* start, std::size_t size);
[[gnu::weak]] void __tsan_write_range(void* start, std::size_t size);
[[gnu::weak]] void AnnotateIgnoreReadsBegin(const char* file, int line);  // and writes
[[gnu::weak]] void AnnotateIgnoreReadsEnd(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncEnd(const char* file, int line);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

#if defined(__SANITIZE_THREAD__)
#define LDB_TELLS_RACE_DETECTOR 0
#elif defined(__has_feature)
#define LDB_TELLS_RACE_DETECTOR !__has_feature(thread_sanitizer)
#else
#define LDB_TELLS_RACE_DETECTOR 1
#endif

namespace ldb::detail::race_detector {

#ifdef LDB_LINKED_STACKS  // a program with a sanitizer never has them
constexpr bool is_present() noexcept { return false; }
#else
[[gnu::always_inline]] inline bool is_present() noexcept { return __builtin_expect(__tsan_acquire != nullptr, false); }
#endif

#if LDB_TELLS_RACE_DETECTOR
[[gnu::always_inline]] inline bool is_told() noexcept { return is_present(); }
#else
constexpr bool is_told() noexcept { return false; }
#endif

// What the caller has done so far comes before whatever follows a later receive() of the same token. A release of an
// atomic in a public header is a publish() of its address, and an acquire is a receive().
inline void publish(const void* token) noexcept {
  if (is_told()) __tsan_release(const_cast<void*>(token));
}

inline void receive(const void* token) noexcept {
  if (is_told()) __tsan_acquire(const_cast<void*>(token));
}

// For what the kernel did with the program's memory.
inline void note_read(const void* start, std::size_t size) noexcept {
  if (is_told()) __tsan_read_range(const_cast<void*>(start), size);
}

inline void note_written(void* start, std::size_t size) noexcept {
  if (is_told()) __tsan_write_range(start, size);
}

// Meanwhile the calling thread's accesses are not checked, and it neither publishes nor receives. It may park, but it
// must not end, spawn or run the program's code.
class hidden {
 public:
  hidden() noexcept {
    if (is_told()) begin();
  }
  hidden(const hidden&) = delete;
  hidden& operator=(const hidden&) = delete;
  ~hidden() {
    if (is_told()) end();
  }

  // Only if is_told().
  [[gnu::cold, gnu::noinline]] static void begin() noexcept {
    AnnotateIgnoreReadsBegin("", 0);
    AnnotateIgnoreSyncBegin("", 0);
  }

  [[gnu::cold, gnu::noinline]] static void end() noexcept {
    AnnotateIgnoreSyncEnd("", 0);
    AnnotateIgnoreReadsEnd("", 0);
  }
};

}  // namespace ldb::detail::race_detector
