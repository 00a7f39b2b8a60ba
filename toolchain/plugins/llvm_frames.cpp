// Makes the frames that clang compiles time themselves. It runs after all inlining, so an inlined function costs
// nothing.
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <array>

#include "toolchain/plugins/llvm.hpp"
#include "toolchain/plugins/x86_64/frame_sequences.hpp"

namespace ldb::plugins {
namespace {

frame_level level_of(const llvm::Function& function) {
  if (function.isDeclarationForLinker() || function.hasFnAttribute(llvm::Attribute::Naked) ||
      function.hasFnAttribute(llvm::Attribute::NoProfile) || function.getCallingConv() == llvm::CallingConv::X86_INTR)
    return frame_level::off;
  return frame_level_named(function.getFnAttribute("ldb-frames").getValueAsString());
}

bool may_take_long(const llvm::CallBase& call) {
  if (const auto* const copy = llvm::dyn_cast<llvm::MemIntrinsic>(&call))
    return !llvm::isa<llvm::ConstantInt>(copy->getLength());
  return !llvm::isa<llvm::IntrinsicInst>(call) && !call.isInlineAsm() && !call.doesNotReturn();
}

// Without a loop or a call it cannot.
bool may_be_slow(const llvm::Function& function) {
  for (const llvm::Instruction& each : llvm::instructions(function))
    if (const auto* const call = llvm::dyn_cast<llvm::CallBase>(&each); call != nullptr && may_take_long(*call))
      return true;
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
  llvm::FindFunctionBackedges(function, back_edges);
  return !back_edges.empty();
}

class frame_timing {
 public:
  frame_timing(llvm::Function& function, const frame_sequences& sequences)
      : function_{function}, sequences_{sequences}, builder_{function.getContext()} {}

  void run(frame_level level) {
    for (llvm::Instruction& each : llvm::instructions(function_)) classify(each);
    function_.addFnAttr(llvm::Attribute::NoRedZone);

    llvm::BasicBlock& entry = function_.getEntryBlock();
    if (level == frame_level::scan) {
      builder_.SetInsertPoint(&entry, entry.begin());
      record_ =
          builder_.CreateAlloca(builder_.getInt64Ty(), builder_.getInt32(LDB_RECORD_BYTES / sizeof(std::uint64_t)));
    }
    builder_.SetInsertPoint(&entry, entry.getFirstNonPHIOrDbgOrAlloca());
    builder_.SetCurrentDebugLocation({});
    generation_ = add_assembly(sequences_.stamp());
    if (record_ != nullptr) {
      add_assembly(sequences_.link_record(), {record_, generation_});
      // The frames that an exception or a longjmp skipped have left the head pointing at their records.
      for (llvm::Instruction* const each : landings_) {
        builder_.SetInsertPoint(each);
        add_assembly(sequences_.heal_head(), {record_});
      }
    }
    for (llvm::Instruction* const each : exits_) add_exit_before(each);
  }

 private:
  void classify(llvm::Instruction& instruction) {
    // A tail call that must stay one, as between coroutines, ends the frame. Any other is now followed by the check.
    if (llvm::isa<llvm::ReturnInst, llvm::ResumeInst>(instruction)) {
      llvm::Instruction* const tail_call = instruction.getParent()->getTerminatingMustTailCall();
      exits_.push_back(tail_call != nullptr ? tail_call : &instruction);
    }
    const auto* const call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (llvm::isa<llvm::LandingPadInst>(instruction) || (call != nullptr && call->canReturnTwice()))
      landings_.push_back(instruction.getNextNode());
  }

  // Gives its first output.
  llvm::Value* add_assembly(const sequence& wanted, llvm::ArrayRef<llvm::Value*> values = {}) {
    constexpr std::array<const char*, 4> spellings{"=&r,", "={@ccb},", "={di},", "={si},"};
    std::string constraints;
    llvm::SmallVector<llvm::Type*> results;
    llvm::SmallVector<llvm::Type*> parameters;
    for (const sequence::output each : wanted.outputs) {
      constraints += spellings[static_cast<std::size_t>(each)];
      results.push_back(each == sequence::output::is_below ? builder_.getInt8Ty() : builder_.getInt64Ty());
    }
    const bool are_tied = wanted.outputs.front() == sequence::output::first_argument;
    for (llvm::Value* const each : values) {
      constraints += (are_tied ? std::to_string(parameters.size()) : "r") + ",";
      parameters.push_back(each->getType());
    }

    llvm::Type* const result =
        results.size() == 1 ? results[0] : llvm::StructType::get(function_.getContext(), results);
    const std::string text = wanted.text_for([](int number) { return "$" + std::to_string(number); }, "%");
    llvm::CallInst* const call = builder_.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(result, parameters, false), text, constraints + "~{flags}", true),
        values);
    call->setDoesNotThrow();
    return results.size() == 1 ? call : builder_.CreateExtractValue(call, 0);
  }

  // A branch of the compiler's own, so that the rare side is laid out apart, inside the function's unwinding rules.
  void add_exit_before(llvm::Instruction* exit) {
    builder_.SetInsertPoint(exit);
    if (record_ != nullptr) add_assembly(sequences_.unlink_record(), {record_});
    llvm::Value* const outlived = builder_.CreateIsNotNull(add_assembly(sequences_.outlived(), {generation_}));
    builder_.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(
        outlived, exit, false, llvm::MDBuilder{function_.getContext()}.createUnlikelyBranchWeights()));
    llvm::Value* const frame =
        builder_.CreateIntrinsic(llvm::Intrinsic::frameaddress, {builder_.getPtrTy()}, {builder_.getInt32(0)});
    add_assembly(sequences_.log_call(), {generation_, builder_.CreatePtrToInt(frame, builder_.getInt64Ty())});
  }

  llvm::Function& function_;
  const frame_sequences& sequences_;
  llvm::IRBuilder<> builder_;
  std::vector<llvm::Instruction*> exits_;
  std::vector<llvm::Instruction*> landings_;  // the instructions that follow them
  llvm::Value* generation_ = nullptr;
  llvm::Value* record_ = nullptr;
};

}  // namespace

void time_frames(llvm::Module& module) {
  const frame_sequences sequences{module.getPICLevel() != llvm::PICLevel::NotPIC &&
                                  module.getPIELevel() == llvm::PIELevel::Default};
  frame_level highest = frame_level::off;
  for (llvm::Function& function : module) {
    const frame_level level = level_of(function);
    if (level == frame_level::off || !may_be_slow(function)) continue;
    frame_timing{function, sequences}.run(level);
    highest = std::max(highest, level);
  }
  if (highest != frame_level::off) module.appendModuleInlineAsm(frame_definitions(highest == frame_level::scan));
}

}  // namespace ldb::plugins
