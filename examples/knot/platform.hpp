// All that differs between knot and knot_pthreads. Each platform gives, in namespace `platform`:
//
//   run(body), spawn(name, function), request    the runtime, a detached thread, and the profiler's tag
//   mutex, shared_mutex
//   stop_signal_comes(timeout)                   SIGINT or SIGTERM; the first call takes them over
//   file, listener, client                       calls that wait, and give errors as values
//
// A call on a client takes the time that it may wait, and a write gives how many bytes went: zero if none could.
#pragma once

#ifdef KNOT_PTHREADS
#include "platform_pthreads.hpp"
#else
#include "platform_ldb.hpp"
#endif
