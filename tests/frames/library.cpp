// What subject.cpp loads while it runs.
#include <chrono>

extern "C" void in_the_library() {
  using std::chrono::steady_clock;
  for (const auto end = steady_clock::now() + std::chrono::milliseconds{1}; steady_clock::now() < end;) continue;
}

extern "C" void stalls_in_the_library() {
  using std::chrono::steady_clock;
  for (const auto end = steady_clock::now() + std::chrono::milliseconds{100}; steady_clock::now() < end;) continue;
}
