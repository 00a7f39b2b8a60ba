#pragma once

namespace llvm {
class Module;
}

namespace ldb::plugins {

// ldb-c++ says what it wants of each function by its attributes, which last through LTO.

// llvm_frames.cpp
void time_frames(llvm::Module& module);

// llvm_stacks.cpp
void prepare_for_linked_stacks(llvm::Module& module);

}  // namespace ldb::plugins
