#include "ir/expr/shape.h"
#include "kernel/cpu_intrinsics.h"
#include "llvm/emit/emit.h"
#include "llvm/emit/expr_emitter.h"
#include "support/error.h"

#include <fmt/ranges.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

namespace modelc::llvmgen {
namespace {

/// More values than this at once would not fit in registers.
constexpr size_t mostStoresInLockstep = 8;

class KernelEmitter {
public:
  KernelEmitter(llvm::Module &module, const Kernel &kernel, const TargetCpu &cpu)
      : module(module), kernel(kernel), cpu(cpu), builder(module.getContext()),
        expressions(builder, cpu) {
    llvm::FastMathFlags flags;
    flags.setAllowContract();
    builder.setFastMathFlags(flags);
  }

  /// The work is in an inner function, because only parameters can be marked as not aliasing.
  void emit() {
    const size_t bufferCount = kernel.inputs.size() + kernel.outputs.size();
    std::vector<llvm::Type *> words(bufferCount, builder.getPtrTy());
    words.resize(bufferCount + kernel.symbols.size(), builder.getInt64Ty());
    if (kernel.checksIndices)
      words.insert(words.end(), {builder.getPtrTy(), builder.getInt64Ty()});

    llvm::Function *entry = declareKernel(module, kernel.name);
    builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", entry));
    std::vector<llvm::Value *> arguments{entry->getArg(1), entry->getArg(2), entry->getArg(3)};
    for (size_t i = 0; i < words.size(); ++i)
      arguments.push_back(builder.CreateLoad(
          words[i], builder.CreateConstGEP1_64(builder.getInt64Ty(), entry->getArg(0), i)));

    words.insert(words.begin(), {builder.getInt64Ty(), builder.getInt64Ty(), builder.getPtrTy()});
    body = llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), words, false),
                                  llvm::Function::InternalLinkage, kernel.name + ".body", module);
    body->addFnAttr(llvm::Attribute::AlwaysInline);
    builder.CreateCall(body, arguments);
    builder.CreateRetVoid();
    emitBody();
  }

  void operator()(const Declare &s) {
    llvm::Value *value = expressions.emit(s.value);
    llvm::AllocaInst *slot =
        llvm::IRBuilder<>(&body->getEntryBlock(), body->getEntryBlock().begin())
            .CreateAlloca(value->getType(), nullptr, s.variable.name());
    builder.CreateStore(value, slot);
    expressions.bind(s.variable, slot);
  }

  void operator()(const Assign &s) {
    std::vector<llvm::Value *> values;
    values.reserve(s.values.size());
    for (const Expr &value : s.values)
      values.push_back(expressions.emit(value));
    for (size_t i = 0; i < values.size(); ++i)
      builder.CreateStore(values[i], expressions.bindingOf(s.variables[i]));
  }

  void operator()(const Write &s) {
    if (s.stores.size() <= mostStoresInLockstep) {
      for (const Store &first : s.stores) {
        Exprs values;
        for (const Store &store : s.stores)
          if (store.buffer == first.buffer)
            values.push_back(store.value);
        expressions.emitInLockstep(std::move(values));
      }
    }
    for (const Store &store : s.stores)
      expressions.emit(store);
  }

  void operator()(const For &s) {
    emitLoop(s.axis, builder.getInt64(0), expressions.emit(s.axis.extent()), s.body);
  }

  void operator()(const If &s) {
    expressions.branch(
        expressions.emit(s.condition), [&] { emitBlock(s.then); }, [&] { emitBlock(s.otherwise); });
  }

  void operator()(const Barrier &) { throw internalError("a barrier in a CPU kernel"); }

  void operator()(const Intrinsic &s) {
    invariant(s.function == freeVectorRegisters, "a GPU intrinsic in a CPU kernel");
    if (!hasOperatingSystem(cpu.architecture))
      return;
    const bool isArm = cpu.architecture == Architecture::AArch64;
    std::vector<std::string> clobbers(isArm || cpu.has("avx512f") ? 32 : 16);
    for (size_t i = 0; i < clobbers.size(); ++i)
      clobbers[i] = fmt::format("~{{{}{}}}", isArm ? "v" : "xmm", i);
    llvm::CallInst *call = builder.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(builder.getVoidTy(), false), "",
                             fmt::to_string(fmt::join(clobbers, ",")), true));
    call->setOnlyAccessesInaccessibleMemory();
    call->setDoesNotThrow();
  }

  void operator()(const Verbatim &) { throw internalError("CUDA C in a CPU kernel"); }

  void operator()(const Prefetch &s) {
    if (!hasOperatingSystem(cpu.architecture))
      return;
    // For reading, as data. LLVM counts locality from 3, for the first level, downwards.
    builder.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder.getPtrTy()},
                            {expressions.addressOf(s.buffer, s.offset), builder.getInt32(0),
                             builder.getInt32(4 - s.level), builder.getInt32(1)});
  }

private:
  void emitBody() {
    builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", body));
    llvm::Argument *argument = body->arg_begin();
    llvm::Value *begin = argument++;
    llvm::Value *end = argument++;
    argument->addAttr(llvm::Attribute::NoAlias);
    llvm::Value *scratch = argument++;
    for (const Value &buffer : concat(kernel.inputs, kernel.outputs)) {
      argument->addAttr(llvm::Attribute::NoAlias);
      expressions.bind(buffer, argument++);
    }
    for (const Expr &symbol : kernel.symbols)
      expressions.bind(symbol, argument++);
    if (kernel.checksIndices)
      expressions.bindStatus(argument, argument + 1);

    for (const auto &[buffer, space] : kernel.locals) {
      invariant(space == LocalBuffer::Space::Scratch, "GPU memory in a CPU kernel");
      expressions.bind(buffer, scratch);
      scratch = builder.CreatePtrAdd(
          scratch, expressions.emit(roundUp(buffer.bytes(), Kernel::scratchAlignment)));
    }
    emitLoop(kernel.task, begin, end, kernel.body);
    builder.CreateRetVoid();
  }

  void emitLoop(const Expr &axis, llvm::Value *begin, llvm::Value *end, const Block &block) {
    expressions.loop(axis, begin, end, [&] { emitBlock(block); });
  }

  void emitBlock(const Block &block) {
    for (const Statement &statement : block) {
      expressions.forget();
      std::visit(*this, statement.kind);
    }
    expressions.forget();
  }

  llvm::Module &module;
  const Kernel &kernel;
  const TargetCpu &cpu;
  llvm::IRBuilder<> builder;
  ExprEmitter expressions;
  llvm::Function *body = nullptr;
};

} // namespace

llvm::Function *declareKernel(llvm::Module &module, const std::string &name) {
  llvm::IRBuilder<> types(module.getContext());
  auto *function = llvm::cast<llvm::Function>(
      module
          .getOrInsertFunction(name, types.getVoidTy(), types.getPtrTy(), types.getInt64Ty(),
                               types.getInt64Ty(), types.getPtrTy())
          .getCallee());
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  function->setDoesNotThrow();
  return function;
}

void emitKernel(llvm::Module &module, const Kernel &kernel, const TargetCpu &cpu) {
  KernelEmitter(module, kernel, cpu).emit();
}

} // namespace modelc::llvmgen
