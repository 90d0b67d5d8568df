// The part of LLVM emission that kernels and the plan share.
#pragma once

#include "ir/expr/store.h"
#include "llvm/target_cpu.h"

#include <llvm/IR/IRBuilder.h>

#include <unordered_map>

namespace modelc::llvmgen {

/// The same value, of which LLVM then knows nothing. `constraints` name its kind of register.
llvm::Value *throughEmptyAssembly(llvm::IRBuilder<> &builder, llvm::Value *value,
                                  const char *constraints);

/// Translates expressions and stores to LLVM IR at a builder's insertion point.
class ExprEmitter {
public:
  /// Without a CPU, it uses no instruction that only some have.
  explicit ExprEmitter(llvm::IRBuilder<> &builder, TargetCpu cpu = {})
      : builder(builder), cpu(std::move(cpu)) {}

  /// Gives a symbol, variable or formula its value, or the stack slot that holds it.
  void bind(const Expr &name, llvm::Value *value) { bindings[name] = value; }
  llvm::Value *bindingOf(const Expr &name) const { return bindings.at(name); }
  void bind(const Value &buffer, llvm::Value *address) { buffers[buffer] = address; }
  /// A failed check stores `firstCode` plus its number at `address`.
  void bindStatus(llvm::Value *address, llvm::Value *firstCode) { status = {address, firstCode}; }

  llvm::Value *emit(const Expr &e);
  void emit(const Store &store);
  /// Interleaves the instructions of expressions that have the same form, which LLVM would not.
  void emitInLockstep(Exprs expressions);
  llvm::Value *addressOf(const Value &buffer, const Expr &offset);
  llvm::Type *typeOf(DType type, int lanes) const;

  /// Subexpressions are reused until this is called, as it must be once memory or a variable may
  /// have changed, or control has left the block.
  void forget() {
    emitted.clear();
    lowWords.clear();
  }

  /// Emits `if (condition) then(); else otherwise();`.
  void branch(llvm::Value *condition, const std::function<void()> &then,
              const std::function<void()> &otherwise = {});
  /// Emits `for (axis = begin; axis < end; ++axis) body();`.
  void loop(const Expr &axis, llvm::Value *begin, llvm::Value *end,
            const std::function<void()> &body);
  llvm::BasicBlock *newBlock(const char *name) const;

private:
  /// Whether `e` is a formula whose value was given, so that its operands may be unknown.
  bool isArgument(const Expr &e) const { return !e.operands().empty() && bindings.contains(e); }
  llvm::Value *translate(const Expr &e);
  /// Whether `e` is an index that fits a 32-bit CPU's registers, and is best computed in them.
  bool isNarrow(const Expr &e) const;
  /// The low 32 bits of an index.
  llvm::Value *emitLowWord(const Expr &e);
  /// Indices come in 32 bits if all of them are narrow.
  std::vector<llvm::Value *> emitOperands(const Expr &e);
  llvm::Value *emitOperation(const Expr &e, llvm::ArrayRef<llvm::Value *> operands);
  llvm::Value *emitLoad(const Expr &e);
  llvm::Value *emitCheck(const Expr &e);
  llvm::Value *emitPack(const Expr &e);
  llvm::Value *emitCast(const Expr &e);
  llvm::Value *emitIndexDivision(const Expr &e, llvm::Value *x, llvm::Value *divisor);
  llvm::Value *emitIntegerOp(const Expr &e, llvm::Value *a, llvm::Value *b);
  llvm::Value *emitFloatOp(const Expr &e, llvm::Value *a, llvm::Value *b);
  llvm::Value *callMathLibrary(const Expr &e, llvm::ArrayRef<llvm::Value *> arguments);
  llvm::Type *storageType(DType type, int lanes) const;

  llvm::IRBuilder<> &builder;
  TargetCpu cpu;
  std::unordered_map<Expr, llvm::Value *> bindings;
  std::unordered_map<Value, llvm::Value *> buffers;
  std::unordered_map<Expr, llvm::Value *> emitted;
  std::unordered_map<Expr, llvm::Value *> lowWords;
  std::pair<llvm::Value *, llvm::Value *> status;
};

} // namespace modelc::llvmgen
