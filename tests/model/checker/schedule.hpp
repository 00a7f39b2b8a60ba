// Between the parts of the checker: what each must do as one schedule begins, goes on and ends.
#pragma once

namespace ldb::model {

// kernel_threads.cpp
void begin_kernel_threads() noexcept;
void end_kernel_threads() noexcept;
void offer_switch() noexcept;
bool is_per_kernel_thread(const void* address) noexcept;

// memory.cpp
void begin_memory() noexcept;
void watch_for_races() noexcept;
void end_memory() noexcept;

}  // namespace ldb::model
