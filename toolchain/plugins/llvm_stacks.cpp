// Prepares each function that clang compiles for linked stacks. It sees no machine code, so it bounds from above what
// the code generator will put on the stack. A function that it leaves alone is foreign, which is always safe.
#include <llvm/ADT/SCCIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "stacks/x86_64/sled.hpp"
#include "toolchain/plugins/llvm.hpp"
#include "toolchain/plugins/x86_64/assembly.hpp"

namespace ldb::plugins {
namespace {

using detail::frame_note;
using detail::saturated;

constexpr std::uint64_t word_bytes = 8;
constexpr std::uint64_t stack_alignment = 16;
constexpr std::uint64_t widest_register_bytes = 64;
constexpr std::uint64_t long_double_call_bytes = 3 * 16;  // for fmal, into which an instruction may turn
constexpr std::uint64_t unlisted_spill_bytes = 16 << 10;  // clang lists no frame that calls alloca

// The arguments of one call that do not fit in registers.
class stack_arguments {
 public:
  stack_arguments(const llvm::DataLayout& layout, const llvm::FunctionType& type, llvm::CallingConv::ID convention)
      : layout_{layout} {
    if (!fits_a_register(type.getReturnType())) --integer_registers_;  // it may be returned through a pointer
    if (convention == llvm::CallingConv::Win64) {
      integer_registers_ = vector_registers_ = 0;
      bytes_ = 4 * word_bytes;
    }
  }

  void add(llvm::Type* type, llvm::Type* by_value, llvm::MaybeAlign alignment) {
    if (by_value != nullptr) return add_to_stack(by_value, alignment);
    if (!fits_a_register(type)) {
      // It is split somehow, between the stack and registers that later arguments then lack.
      if (!type->isX86_FP80Ty()) integer_registers_ = vector_registers_ = 0;
      bytes_ += leaves_of(type) * stack_alignment;
      return add_to_stack(type, {});
    }
    int& left = type->isIntOrPtrTy() ? integer_registers_ : vector_registers_;
    if (left-- <= 0) add_to_stack(type, {});
  }

  std::uint64_t bytes() const { return bytes_; }

 private:
  bool fits_a_register(llvm::Type* type) const {
    if (type->isVoidTy() || type->isPointerTy()) return true;
    if (type->isAggregateType() || type->isX86_FP80Ty() || !type->isSized()) return false;
    if (type->isVectorTy() && type->getScalarSizeInBits() == 1) return false;
    return layout_.getTypeAllocSize(type) <= (type->isIntegerTy() ? word_bytes : stack_alignment);
  }

  static std::uint64_t leaves_of(llvm::Type* type) {
    if (type->isArrayTy()) return type->getArrayNumElements() * leaves_of(type->getArrayElementType());
    if (const auto* const vector = llvm::dyn_cast<llvm::FixedVectorType>(type))
      return type->getScalarSizeInBits() == 1 ? vector->getNumElements() : 0;
    std::uint64_t count = 0;
    if (type->isStructTy())
      for (llvm::Type* const member : type->subtypes()) count += 1 + leaves_of(member);
    return count;
  }

  void add_to_stack(llvm::Type* type, llvm::MaybeAlign asked) {
    std::uint64_t size = llvm::alignTo(layout_.getTypeAllocSize(type), word_bytes);
    std::uint64_t alignment = std::max({layout_.getABITypeAlign(type).value(), asked.valueOrOne().value(), word_bytes});
    if (type->isVectorTy()) {  // it is widened to a whole register
      size = std::max(llvm::PowerOf2Ceil(size), stack_alignment);
      alignment = std::max(alignment, std::min(size, widest_register_bytes));
    }
    // Earlier arguments were overestimated, so where this one starts is not known.
    bytes_ += alignment - word_bytes + size;
  }

  const llvm::DataLayout& layout_;
  int integer_registers_ = 6;
  int vector_registers_ = 8;
  std::uint64_t bytes_ = 0;
};

// Those under which r11 is free, and the caller pops the arguments.
bool is_plain_convention(llvm::CallingConv::ID convention) {
  namespace known = llvm::CallingConv;
  return llvm::is_contained<llvm::CallingConv::ID>(
      {known::C, known::Fast, known::Cold, known::X86_64_SysV, known::PreserveMost, known::PreserveAll, known::Win64},
      convention);
}

bool can_have_sled(const llvm::Function& function) {
  constexpr const char* keeps_r11 = "no_caller_saved_registers";
  if (!function.hasFnAttribute("ldb-linked") || function.isDeclarationForLinker() || function.hasSection() ||
      function.hasPrologueData() || function.hasFnAttribute(llvm::Attribute::Naked) ||
      function.hasFnAttribute("implicit-section-name") || function.hasFnAttribute(keeps_r11) ||
      !is_plain_convention(function.getCallingConv()))
    return false;
  return llvm::all_of(llvm::instructions(function), [&](const llvm::Instruction& each) {
    const auto* const call = llvm::dyn_cast<llvm::CallBase>(&each);
    return call == nullptr || (is_plain_convention(call->getCallingConv()) && !call->hasFnAttr(keeps_r11));
  });
}

bool calls_in_loop(llvm::Function& function) {
  const auto is_call = [](const llvm::Instruction& each) {
    const auto* const call = llvm::dyn_cast<llvm::CallBase>(&each);
    return call != nullptr && !call->isInlineAsm() && !llvm::isa<llvm::IntrinsicInst>(call);
  };
  for (auto blocks = llvm::scc_begin(&function); !blocks.isAtEnd(); ++blocks)
    for (const llvm::BasicBlock* const block : *blocks)
      if (blocks.hasCycle() && llvm::any_of(*block, is_call)) return true;
  return false;
}

class preparation {
 public:
  explicit preparation(llvm::Function& function)
      : function_{function}, layout_{function.getParent()->getDataLayout()} {}

  void run() {
    const std::string features = function_.getFnAttribute("target-features").getValueAsString().str();
    if (llvm::StringRef{features}.contains("+avx")) alignment_ = widest_register_bytes;  // it may spill one
    for (llvm::Instruction& each : llvm::instructions(function_)) look_at(each);
    if (!allocas_.empty()) lower_allocas();

    function_.addFnAttr("target-features", features + (features.empty() ? "" : ",") + "+retpoline-external-thunk");
    function_.addFnAttr("frame-pointer", "all");
    function_.addFnAttr(llvm::Attribute::NoRedZone);
    function_.setPrologueData(
        llvm::ConstantDataArray::get(function_.getContext(), llvm::ArrayRef<std::uint8_t>{to_sled(describe_frame())}));
  }

 private:
  void look_at(llvm::Instruction& instruction) {
    if (auto* const slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
      alignment_ = std::max(alignment_, slot->getAlign().value());
      if (!slot->isStaticAlloca()) return allocas_.push_back(slot);
      local_bytes_ += slot->getAllocationSize(layout_)->getFixedValue() + slot->getAlign().value();
    } else if (auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
      look_at_call(*call);
    }

    const auto look_at_type = [&](llvm::Type* type) {
      if (type->getScalarType()->isX86_FP80Ty()) outgoing_ = std::max(outgoing_, long_double_call_bytes);
      if (type->isVectorTy()) alignment_ = std::max(alignment_, layout_.getPrefTypeAlign(type).value());
    };
    look_at_type(instruction.getType());
    for (const llvm::Value* const operand : instruction.operand_values()) look_at_type(operand->getType());
  }

  void look_at_call(llvm::CallBase& call) {
    const llvm::Intrinsic::ID intrinsic = call.getIntrinsicID();
    if (call.isMustTailCall()) tail_calls_.push_back(&call);
    if (intrinsic == llvm::Intrinsic::stackrestore) restores_.push_back(&call);
    if (intrinsic == llvm::Intrinsic::eh_sjlj_longjmp)
      function_.getContext().diagnose(llvm::DiagnosticInfoUnsupported{
          function_, "ldb: __builtin_longjmp cannot work on linked stacks. Do without it, or pass --ldb-stacks=guarded",
          call.getDebugLoc()});
    if (intrinsic != llvm::Intrinsic::not_intrinsic || call.isInlineAsm()) return;

    // setjmp must be called by name.
    if (llvm::Function* const callee = call.getCalledFunction()) callee->removeFnAttr(llvm::Attribute::NonLazyBind);

    stack_arguments passed{layout_, *call.getFunctionType(), call.getCallingConv()};
    for (unsigned index = 0; index < call.arg_size(); ++index) {
      llvm::Type* const by_value = call.isByValArgument(index) ? call.getParamByValType(index) : nullptr;
      passed.add(call.getArgOperand(index)->getType(), by_value, call.getParamAlign(index));
      if (by_value != nullptr) alignment_ = std::max(alignment_, call.getParamAlign(index).valueOrOne().value());
    }
    outgoing_ = std::max(outgoing_, passed.bytes());
    if (call.getFunctionType()->isVarArg()) outgoing_variadic_ = std::max(outgoing_variadic_, passed.bytes());
  }

  llvm::FunctionCallee runtime_function(const char* name, llvm::Type* result, llvm::ArrayRef<llvm::Type*> parameters) {
    llvm::FunctionCallee callee =
        function_.getParent()->getOrInsertFunction(name, llvm::FunctionType::get(result, parameters, false));
    auto* const declared = llvm::cast<llvm::Function>(callee.getCallee());
    declared->setVisibility(llvm::GlobalValue::HiddenVisibility);
    declared->setDoesNotThrow();
    return callee;
  }

  // Puts a call to the runtime before everything that moves the stack pointer by an unknown amount. A return needs
  // none: such a function returns to __morestack.
  void lower_allocas() {
    llvm::IRBuilder<> builder{&*function_.getEntryBlock().getFirstInsertionPt()};
    llvm::Type* const pointer = builder.getPtrTy();
    const auto make_room = runtime_function(make_room_name, pointer, {pointer, builder.getInt64Ty()});
    const auto rewind = runtime_function(rewind_name, builder.getVoidTy(), {pointer});
    const auto rewind_before = [&](llvm::Instruction* instruction, llvm::Value* stack_pointer) {
      builder.SetInsertPoint(instruction);
      builder.CreateCall(rewind, {stack_pointer});
    };

    llvm::Value* const at_entry = builder.CreateStackSave();
    function_.addFnAttr("disable-tail-calls", "true");
    for (llvm::CallBase* const each : tail_calls_) rewind_before(each, at_entry);
    for (llvm::CallBase* const each : restores_) rewind_before(each, each->getArgOperand(0));
    for (llvm::AllocaInst* const slot : allocas_) {
      builder.SetInsertPoint(slot);
      llvm::Value* const count = builder.CreateZExtOrTrunc(slot->getArraySize(), builder.getInt64Ty());
      llvm::Value* const asked =
          builder.CreateMul(count, builder.getInt64(layout_.getTypeAllocSize(slot->getAllocatedType())));
      llvm::Value* const bytes =
          builder.CreateBinaryIntrinsic(llvm::Intrinsic::uadd_sat, asked, builder.getInt64(slot->getAlign().value()));
      builder.CreateStackRestore(builder.CreateCall(make_room, {builder.CreateStackSave(), bytes}));
    }
  }

  frame_note describe_frame() const {
    stack_arguments received{layout_, *function_.getFunctionType(), function_.getCallingConv()};
    for (const llvm::Argument& each : function_.args())
      received.add(each.getType(), each.hasByValAttr() ? each.getParamByValType() : nullptr,
                   each.hasByValAttr() ? each.getParamAlign() : llvm::MaybeAlign{});

    // A listed size lacks the return address, arguments that are pushed, and what realigning the frame skips.
    std::uint64_t frame = word_bytes + llvm::alignTo(outgoing_, stack_alignment);
    if (alignment_ > stack_alignment) frame += 2 * alignment_;
    if (!allocas_.empty()) frame += local_bytes_ + unlisted_spill_bytes;
    return {
        .frame = saturated(frame),
        .incoming = saturated(received.bytes()),
        .outgoing = saturated(outgoing_),
        .outgoing_variadic = saturated(outgoing_variadic_),
        .flags = static_cast<std::uint8_t>((allocas_.empty() ? frame_note::size_is_listed : frame_note::calls_alloca) |
                                           (function_.isVarArg() ? frame_note::is_variadic : 0) |
                                           (calls_in_loop(function_) ? frame_note::calls_in_loop : 0))};
  }

  llvm::Function& function_;
  const llvm::DataLayout& layout_;
  std::uint64_t alignment_ = stack_alignment;
  std::uint64_t local_bytes_ = 0;
  std::uint64_t outgoing_ = 0;
  std::uint64_t outgoing_variadic_ = 0;
  std::vector<llvm::AllocaInst*> allocas_;  // those whose size or number is not known
  std::vector<llvm::CallBase*> restores_;
  std::vector<llvm::CallBase*> tail_calls_;  // those that must stay so
};

}  // namespace

void prepare_for_linked_stacks(llvm::Module& module) {
  std::vector<llvm::Function*> chosen;
  for (llvm::Function& function : module)
    if (can_have_sled(function)) chosen.push_back(&function);
  for (llvm::Function* const function : chosen) preparation{*function}.run();
  if (!chosen.empty()) module.appendModuleInlineAsm(fallback_definitions());
}

}  // namespace ldb::plugins
