// The two kinds of stack, behind one pair of names. The library is built once for each.
//
// A thread gets its stack when it first runs, so that short threads reuse a few warm stacks instead of touching a fresh
// one each. But a failure can be reported only at spawn. So spawn takes a reservation, which may fail, and a thread
// that holds one is sure to find a stack.
//
// 1. The pool has at least as many stacks as reservations.
// 2. Every stack outside the pool is covered by a reservation: its thread's, or one that the cache holding it made.
//    Otherwise the last free stack could sit in one worker's cache while another worker needs it.
#pragma once

#ifdef LDB_LINKED_STACKS
#include "stacks/linked/linked_pool.hpp"
#else
#include "stacks/guarded/guarded_pool.hpp"
#endif

namespace ldb::detail {

// A runtime has one pool, and each of its workers a cache.
#ifdef LDB_LINKED_STACKS
using stack_pool = linked_pool;
using stack_cache = linked_cache;
#else
using stack_pool = guarded_pool;
using stack_cache = guarded_cache;
#endif

}  // namespace ldb::detail
