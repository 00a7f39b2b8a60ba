#pragma once

namespace bench {

// Registers the workloads that show what a kind of stack costs. Call it inside the runtime: it leaves out those that
// would overflow a guarded stack. go/stacks.go has their counterparts.
void add_stack_workloads();

}  // namespace bench
