#include "sched/tracepoints.hpp"

#define LDB_DEFINE_SEMAPHORE_OF(probe) \
  [[gnu::used, gnu::section(".probes")]] volatile unsigned short ldb_##probe##_semaphore = 0

extern "C" {
LDB_DEFINE_SEMAPHORE_OF(spawn);
LDB_DEFINE_SEMAPHORE_OF(park);
LDB_DEFINE_SEMAPHORE_OF(wake);
LDB_DEFINE_SEMAPHORE_OF(run);
LDB_DEFINE_SEMAPHORE_OF(exit);
LDB_DEFINE_SEMAPHORE_OF(request_start);
LDB_DEFINE_SEMAPHORE_OF(request_end);
}
