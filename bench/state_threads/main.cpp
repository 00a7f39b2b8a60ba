// State Threads, which has one kernel thread. It keeps the stacks of ended threads, so a spawn makes no system call.
#include <st.h>

#include <utility>

#include "bench/common/workloads.hpp"

namespace {

struct state_threads_runtime {
  // The function stays in the handle, so that a spawn allocates nothing. The handle must not move.
  template <typename Function>
  class thread {
   public:
    explicit thread(Function function) : function_{std::move(function)} {
      const auto run = [](void* erased) -> void* {
        (*static_cast<Function*>(erased))();
        return nullptr;
      };
      native_ = st_thread_create(run, &function_, 1, 0);
      if (native_ == nullptr) bench::verify(false, "a thread starts");
    }
    thread(const thread&) = delete;

    void join() { st_thread_join(native_, nullptr); }

   private:
    Function function_;
    st_thread_t native_ = nullptr;
  };

  template <typename Function>
  static thread<Function> spawn(Function function) {
    return thread<Function>{std::move(function)};
  }
};

}  // namespace

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
  if (st_init() != 0) return 1;
  bench::add("spawn_join/default", bench::spawn_join<state_threads_runtime>);
  return bench::run();
}
