#pragma once

namespace bench {

// Busy servers without sockets, which are run only for the traces that they leave. The argument is the number of
// requests, in thousands.
void add_trace_workloads();

}  // namespace bench
