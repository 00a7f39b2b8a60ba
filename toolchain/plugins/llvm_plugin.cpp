// What ldb-c++ loads into clang, and under LTO into lld. It runs after all inlining.
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>

#include "toolchain/plugins/llvm.hpp"

namespace ldb::plugins {
namespace {

struct ldb_pass : llvm::PassInfoMixin<ldb_pass> {
  static bool isRequired() { return true; }

  static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager&) {
    time_frames(module);  // first, for it adds to the frame
    prepare_for_linked_stacks(module);
    return llvm::PreservedAnalyses::none();
  }
};

void add_pass(llvm::ModulePassManager& passes, llvm::OptimizationLevel) { passes.addPass(ldb_pass{}); }

}  // namespace
}  // namespace ldb::plugins

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "ldb", LLVM_VERSION_STRING, [](llvm::PassBuilder& builder) {
            builder.registerOptimizerLastEPCallback(ldb::plugins::add_pass);
            builder.registerFullLinkTimeOptimizationLastEPCallback(ldb::plugins::add_pass);
          }};
}
