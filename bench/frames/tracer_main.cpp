// The cost of a call under a tracer: built with -fxray-instrument, or with -pg and run by uftrace.
#include "bench/common/harness.hpp"
#include "bench/frames/workloads.hpp"

#ifdef BENCH_XRAY
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>
#endif

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
#ifdef BENCH_XRAY
  // Its defaults but for larger buffers. So, like ldb, it keeps only calls of 5 microseconds or more.
  if (__xray_log_select_mode("xray-fdr") != XRAY_REGISTRATION_OK ||
      __xray_log_init_mode("xray-fdr", "buffer_size=65536:buffer_max=256:no_file_flush=true") != XRAY_LOG_INITIALIZED ||
      __xray_patch() != SUCCESS)
    return 1;
#endif
  bench::add("call_cost", bench::call_cost)->Iterations(100);
  return bench::run();
}
