// Relacy, without the macros by which its main header redefines new, delete, assert and errno.
#pragma once

#include <relacy/thread_local_ctx.hpp>
// That one first: the next uses it without including it.
#include <relacy/context_base.hpp>

// Relacy replaces operator new, and would make a choice in the search of every delete. This leaves the heap to malloc.
namespace rl {
constexpr bool manages_heap() { return false; }
}  // namespace rl
#define is_ctx manages_heap
#include <relacy/context.hpp>
#undef is_ctx

#include <relacy/atomic.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/var.hpp>
#include <source_location>

namespace ldb::model {

inline rl::debug_info for_history(const std::source_location& where) noexcept {
  return {"the source", where.file_name(), where.line()};  // a function's full name would fill the line
}

}  // namespace ldb::model
