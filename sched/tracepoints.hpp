// Static probes for bpftrace and the like, of the provider "ldb". Each is one no-op until a tracer patches it.
// docs/always-on.md lists their arguments.
#pragma once

// A tracer counts itself in a probe's semaphore, which lets ldb skip the work of an argument that no one reads.
#define _SDT_HAS_SEMAPHORES 1  // NOLINT(bugprone-reserved-identifier)
#define SDT_USE_VARIADIC
#include <sys/sdt.h>

#define LDB_SEMAPHORE_OF(probe) [[gnu::visibility("hidden")]] extern volatile unsigned short ldb_##probe##_semaphore

extern "C" {
LDB_SEMAPHORE_OF(spawn);
LDB_SEMAPHORE_OF(park);
LDB_SEMAPHORE_OF(wake);
LDB_SEMAPHORE_OF(run);
LDB_SEMAPHORE_OF(exit);
LDB_SEMAPHORE_OF(request_start);
LDB_SEMAPHORE_OF(request_end);
}

#define LDB_TRACEPOINT(probe, ...) STAP_PROBEV(ldb, probe, __VA_ARGS__)
