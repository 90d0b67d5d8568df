#include "llvm/emit/expr_emitter.h"

#include "ir/expr/index.h"
#include "kernel/kernel.h"
#include "kernel/storage_cast.h"
#include "llvm/emit/dot_instructions.h"
#include "support/error.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include <cmath>

namespace modelc::llvmgen {
namespace {

/// Enough for the widest vector that a schedule loads.
constexpr int zeroBytes = 512;

/// What a switched-off load reads instead, which spares it a branch.
llvm::Value *zerosIn(llvm::Module &module) {
  if (llvm::GlobalVariable *existing = module.getNamedGlobal("zeros"))
    return existing;
  auto *type = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), zeroBytes);
  auto *zeros = new llvm::GlobalVariable(module, type, true, llvm::GlobalValue::PrivateLinkage,
                                         llvm::Constant::getNullValue(type), "zeros");
  zeros->setAlignment(llvm::Align(64));
  return zeros;
}

llvm::Value *opaque(llvm::IRBuilder<> &builder, llvm::Value *integer) {
  return throughEmptyAssembly(builder, integer, "=r,0");
}

/// With AVX-512, LLVM merges a truncation into the masked store that follows it. If it then finds
/// that the mask has one lane, it may store that lane at its width before the truncation
/// (llvm-project issue 179489). Any narrow integer may come of a truncation, and any mask may turn
/// out constant once LLVM has optimized, so all such masks are hidden from it.
llvm::Value *maskForStoring(llvm::IRBuilder<> &builder, const TargetCpu &cpu, llvm::Value *value,
                            llvm::Value *mask) {
  const auto *type = llvm::cast<llvm::FixedVectorType>(value->getType());
  const bool mayBeTruncated = type->isIntOrIntVectorTy() && type->getScalarSizeInBits() < 64;
  if (!mayBeTruncated || !cpu.has("avx512f"))
    return mask;
  invariant(type->getNumElements() <= 64, "a mask is wider than a register");
  llvm::Type *bits = builder.getIntNTy(type->getNumElements());
  llvm::Value *word = builder.CreateZExt(builder.CreateBitCast(mask, bits), builder.getInt64Ty());
  return builder.CreateBitCast(builder.CreateTrunc(opaque(builder, word), bits), mask->getType());
}

bool isOrdinaryConstant(const Expr &e) {
  const Expr scalar = uniformValue(e).value_or(e);
  return scalar.isConstant() && !std::isnan(scalar.scalar().real());
}

/// Whether `e` is a float that is NaN or lies well within int32, as it does after clamp().
bool isClampedToInt32(const Expr &e) {
  const auto isLimit = [](const Expr &limit) {
    return isOrdinaryConstant(limit) && std::abs(uniformValue(limit)->scalar().real()) <= 0x1p30;
  };
  return isFloat(e.dtype()) && e.op() == Op::Min && e.operand(0).op() == Op::Max &&
         isLimit(e.operand(1)) && isLimit(e.operand(0).operand(1));
}

bool isPolynomial(const Expr &e) {
  return e.dtype() == DType::Index && (e.op() == Op::Add || e.op() == Op::Mul);
}

bool convertsHalves(const TargetCpu &cpu) {
  return cpu.architecture == Architecture::AArch64 || cpu.has("f16c");
}

} // namespace

llvm::Value *throughEmptyAssembly(llvm::IRBuilder<> &builder, llvm::Value *value,
                                  const char *constraints) {
  auto *type = llvm::FunctionType::get(value->getType(), {value->getType()}, false);
  llvm::CallInst *call =
      builder.CreateCall(llvm::InlineAsm::get(type, "", constraints, false), {value});
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return call;
}

llvm::Type *ExprEmitter::typeOf(DType type, int lanes) const {
  llvm::Type *element = type == DType::Float32   ? builder.getFloatTy()
                        : type == DType::Float64 ? builder.getDoubleTy()
                        : type == DType::Bool    ? builder.getInt1Ty()
                                                 : builder.getIntNTy(8 * byteSize(type));
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

llvm::Type *ExprEmitter::storageType(DType type, int lanes) const {
  return typeOf(type == DType::Bool ? DType::UInt8 : type, lanes);
}

llvm::BasicBlock *ExprEmitter::newBlock(const char *name) const {
  return llvm::BasicBlock::Create(builder.getContext(), name,
                                  builder.GetInsertBlock()->getParent());
}

void ExprEmitter::branch(llvm::Value *condition, const std::function<void()> &then,
                         const std::function<void()> &otherwise) {
  llvm::BasicBlock *thenBlock = newBlock("then");
  llvm::BasicBlock *elseBlock = newBlock("else");
  llvm::BasicBlock *after = newBlock("endif");
  builder.CreateCondBr(condition, thenBlock, elseBlock);
  builder.SetInsertPoint(thenBlock);
  then();
  builder.CreateBr(after);
  builder.SetInsertPoint(elseBlock);
  if (otherwise)
    otherwise();
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
}

void ExprEmitter::loop(const Expr &axis, llvm::Value *begin, llvm::Value *end,
                       const std::function<void()> &body) {
  llvm::Type *type = isNarrow(axis.extent()) ? builder.getInt32Ty() : builder.getInt64Ty();
  begin = builder.CreateTrunc(begin, type);
  end = builder.CreateTrunc(end, type);
  llvm::BasicBlock *before = builder.GetInsertBlock();
  llvm::BasicBlock *head = newBlock("loop");
  llvm::BasicBlock *after = newBlock("endloop");
  builder.CreateCondBr(builder.CreateICmpSLT(begin, end), head, after);
  builder.SetInsertPoint(head);
  llvm::PHINode *counter = builder.CreatePHI(type, 2);
  counter->addIncoming(begin, before);
  forget();
  bind(axis, builder.CreateSExt(counter, builder.getInt64Ty()));
  body();
  forget();
  llvm::Value *next = builder.CreateNSWAdd(counter, llvm::ConstantInt::get(type, 1));
  counter->addIncoming(next, builder.GetInsertBlock());
  builder.CreateCondBr(builder.CreateICmpSLT(next, end), head, after);
  builder.SetInsertPoint(after);
}

llvm::Value *ExprEmitter::emit(const Expr &e) {
  if (const auto found = emitted.find(e); found != emitted.end())
    return found->second;
  if (isArgument(e))
    return bindingOf(e);
  llvm::Value *result = translate(e);
  return emitted[e] = result;
}

void ExprEmitter::emitInLockstep(Exprs expressions) {
  std::erase_if(expressions, [&](const Expr &e) { return emitted.contains(e) || isArgument(e); });
  const auto isLikeFirst = [&](const Expr &e) {
    return e.op() == expressions[0].op() && e.operands().size() == expressions[0].operands().size();
  };
  if (expressions.size() > 1 && std::ranges::all_of(expressions, isLikeFirst)) {
    for (size_t i = 0; i < expressions[0].operands().size(); ++i) {
      Exprs operands;
      for (const Expr &e : expressions)
        operands.push_back(e.operand(i));
      emitInLockstep(std::move(operands));
    }
  }
  for (const Expr &e : expressions)
    emit(e);
}

llvm::Value *ExprEmitter::addressOf(const Value &buffer, const Expr &offset) {
  return builder.CreateGEP(storageType(buffer.dtype(), 1), buffers.at(buffer),
                           cpu.pointerBytes() == 4 ? emitLowWord(offset) : emit(offset));
}

bool ExprEmitter::isNarrow(const Expr &e) const {
  return cpu.pointerBytes() == 4 && e.dtype() == DType::Index && e.lanes() == 1 &&
         e.bounds().min >= INT32_MIN && e.bounds().max <= INT32_MAX;
}

/// Those of a sum or a product follow from those of its operands, however large these are.
llvm::Value *ExprEmitter::emitLowWord(const Expr &e) {
  if (!isPolynomial(e) || isArgument(e))
    return builder.CreateTrunc(emit(e), builder.getInt32Ty());
  if (const auto found = lowWords.find(e); found != lowWords.end())
    return found->second;
  std::vector<llvm::Value *> operands;
  for (const Expr &operand : e.operands())
    operands.push_back(emitLowWord(operand));
  return lowWords[e] = emitOperation(e, operands);
}

std::vector<llvm::Value *> ExprEmitter::emitOperands(const Expr &e) {
  const bool narrows =
      (isComparison(e.op()) || llvm::is_contained({Op::Div, Op::Mod, Op::Min, Op::Max}, e.op())) &&
      std::ranges::all_of(e.operands(), [&](const Expr &operand) { return isNarrow(operand); });
  std::vector<llvm::Value *> operands;
  for (const Expr &operand : e.operands())
    operands.push_back(narrows ? emitLowWord(operand) : emit(operand));
  return operands;
}

void ExprEmitter::emit(const Store &store) {
  const auto &[buffer, offset, element, predicate] = store;
  llvm::Value *address = addressOf(buffer, offset);
  llvm::Value *value =
      builder.CreateZExtOrBitCast(emit(element), storageType(buffer.dtype(), element.lanes()));
  const llvm::Align alignment(byteSize(buffer.dtype()));
  const auto write = [&] { builder.CreateAlignedStore(value, address, alignment); };
  if (predicate.is(1))
    write();
  else if (predicate.lanes() == 1)
    branch(emit(predicate), write);
  else
    builder.CreateMaskedStore(value, address, alignment,
                              maskForStoring(builder, cpu, value, emit(predicate)));
}

llvm::Value *ExprEmitter::emitLoad(const Expr &e) {
  llvm::Type *type = storageType(e.dtype(), e.lanes());
  llvm::Value *zero = llvm::Constant::getNullValue(type);
  llvm::Value *address = addressOf(e.source(), offsetOf(e));
  const llvm::Align alignment(byteSize(e.dtype()));
  const Expr &predicate = predicateOf(e);
  invariant(e.lanes() * byteSize(e.dtype()) <= zeroBytes, "a vector is too wide");

  llvm::Value *value = nullptr;
  if (predicate.lanes() > 1) {
    value = builder.CreateMaskedLoad(type, address, alignment, emit(predicate), zero);
  } else {
    if (!predicate.is(1))
      address = builder.CreateSelect(emit(predicate), address,
                                     zerosIn(*builder.GetInsertBlock()->getModule()));
    value = builder.CreateAlignedLoad(type, address, alignment);
  }
  return e.dtype() == DType::Bool ? builder.CreateICmpNE(value, zero) : value;
}

llvm::Value *ExprEmitter::emitCheck(const Expr &e) {
  llvm::Value *index = emit(e.operand(1));
  llvm::Value *outside = builder.CreateICmpUGE(index, emit(e.operand(2)));
  branch(builder.CreateAnd(outside, emit(e.operand(0))), [&] {
    llvm::Value *code = builder.CreateAdd(status.second, builder.getInt64(std::stoll(e.name())));
    builder
        .CreateAlignedStore(builder.CreateTrunc(code, builder.getInt32Ty()), status.first,
                            llvm::Align(4))
        ->setAtomic(llvm::AtomicOrdering::Monotonic);
  });
  return builder.CreateSelect(outside, builder.getInt64(0), index);
}

llvm::Value *ExprEmitter::emitPack(const Expr &e) {
  if (const auto element = uniformValue(e))
    return builder.CreateVectorSplat(e.lanes(), emit(*element));
  llvm::Value *vector = llvm::PoisonValue::get(typeOf(e.dtype(), e.lanes()));
  for (int lane = 0; lane < e.lanes(); ++lane)
    vector = builder.CreateInsertElement(vector, emit(e.operand(lane)), lane);
  return vector;
}

llvm::Value *ExprEmitter::emitCast(const Expr &e) {
  const DType from = e.operand(0).dtype();
  if (isHalfCast(e) && !convertsHalves(cpu))
    return emit(lowerStorageCast(e));
  llvm::Value *x = emit(e.operand(0));
  llvm::Type *type = typeOf(e.dtype(), e.lanes());
  if (e.dtype() == DType::Float16)
    return builder.CreateBitCast(
        builder.CreateFPTrunc(x, type->getWithNewType(builder.getHalfTy())), type);
  if (from == DType::Float16)
    x = builder.CreateBitCast(x, type->getWithNewType(builder.getHalfTy()));
  if (isFloat(from) && isFloat(e.dtype()))
    return builder.CreateFPCast(x, type);
  if (isFloat(e.dtype()))
    return isSigned(from) ? builder.CreateSIToFP(x, type) : builder.CreateUIToFP(x, type);
  if (isClampedToInt32(e.operand(0)) && e.dtype() != DType::UInt64) {
    // Quantizing needs this to be quick, and no vector unit converts with saturation to int64.
    x = builder.CreateSelect(builder.CreateFCmpUNO(x, x),
                             llvm::Constant::getNullValue(x->getType()), x);
    x = builder.CreateFPToSI(x, typeOf(DType::Int32, e.lanes()));
    return builder.CreateIntCast(x, type, true);
  }
  if (isFloat(from))
    x = builder.CreateIntrinsic(e.dtype() == DType::UInt64 ? llvm::Intrinsic::fptoui_sat
                                                           : llvm::Intrinsic::fptosi_sat,
                                {typeOf(DType::Int64, e.lanes()), x->getType()}, {x});
  return builder.CreateIntCast(x, type, isSigned(from));
}

llvm::Value *ExprEmitter::emitIndexDivision(const Expr &e, llvm::Value *x, llvm::Value *divisor) {
  if (e.operand(1).bounds().min < 1)
    divisor = builder.CreateBinaryIntrinsic(llvm::Intrinsic::smax, divisor,
                                            llvm::ConstantInt::get(x->getType(), 1));
  if (provablyNonNegative(e.operand(0))) {
    llvm::Value *result =
        e.op() == Op::Div ? builder.CreateUDiv(x, divisor) : builder.CreateURem(x, divisor);
    // When LLVM rewrites a loop's addresses, it recomputes in every trip whatever it can trace to
    // a division by a variable.
    return e.operand(1).isConstant() || cpu.pointerBytes() == 4 ? result : opaque(builder, result);
  }
  // For a negative x, floor(x / d) is ~(~x / d).
  llvm::Value *sign = builder.CreateAShr(x, x->getType()->getScalarSizeInBits() - 1);
  llvm::Value *quotient =
      builder.CreateXor(builder.CreateUDiv(builder.CreateXor(x, sign), divisor), sign);
  return e.op() == Op::Div ? quotient : builder.CreateSub(x, builder.CreateMul(quotient, divisor));
}

llvm::Value *ExprEmitter::emitIntegerOp(const Expr &e, llvm::Value *a, llvm::Value *b) {
  const DType type = e.operand(0).dtype();
  const bool hasSign = isSigned(type);
  const auto number = [&](int64_t n) { return llvm::ConstantInt::getSigned(a->getType(), n); };
  const auto shiftCount = [&] { return builder.CreateAnd(b, (8 * byteSize(type)) - 1); };
  const auto quotient = [&] {
    // Dividing by 0 traps, and so may dividing by -1.
    llvm::Value *isZero = builder.CreateICmpEQ(b, number(0));
    llvm::Value *isOdd =
        hasSign ? builder.CreateOr(isZero, builder.CreateICmpEQ(b, number(-1))) : isZero;
    llvm::Value *safe = builder.CreateSelect(isOdd, number(1), b);
    return builder.CreateSelect(isOdd, builder.CreateMul(a, b),
                                hasSign ? builder.CreateSDiv(a, safe)
                                        : builder.CreateUDiv(a, safe));
  };
  namespace intrinsic = llvm::Intrinsic;
  // clang-format off
  switch (e.op()) {
  case Op::Add: return builder.CreateAdd(a, b);
  case Op::Sub: return builder.CreateSub(a, b);
  case Op::Mul: return builder.CreateMul(a, b);
  case Op::Div: return quotient();
  case Op::Mod: return builder.CreateSelect(builder.CreateICmpEQ(b, number(0)), b,
                                            builder.CreateSub(a, builder.CreateMul(quotient(), b)));
  case Op::Min: return builder.CreateBinaryIntrinsic(hasSign ? intrinsic::smin : intrinsic::umin, a, b);
  case Op::Max: return builder.CreateBinaryIntrinsic(hasSign ? intrinsic::smax : intrinsic::umax, a, b);
  case Op::And: return builder.CreateAnd(a, b);
  case Op::Or: return builder.CreateOr(a, b);
  case Op::Xor: return builder.CreateXor(a, b);
  case Op::Not: return builder.CreateNot(a);
  case Op::ShiftLeft: return builder.CreateShl(a, shiftCount());
  case Op::ShiftRight: return hasSign ? builder.CreateAShr(a, shiftCount()) : builder.CreateLShr(a, shiftCount());
  case Op::Equal: return builder.CreateICmpEQ(a, b);
  case Op::Less: return hasSign ? builder.CreateICmpSLT(a, b) : builder.CreateICmpULT(a, b);
  case Op::LessEqual: return hasSign ? builder.CreateICmpSLE(a, b) : builder.CreateICmpULE(a, b);
  default: throw internalError(fmt::format("no integer instruction for '{}'", spelling(e.op())));
  }
  // clang-format on
}

llvm::Value *ExprEmitter::emitFloatOp(const Expr &e, llvm::Value *a, llvm::Value *b) {
  // A comparison and a select, which is one instruction on x86, keep a NaN in `a` but not in `b`.
  const auto extreme = [&](llvm::CmpInst::Predicate beats) {
    if (isOrdinaryConstant(e.operand(0)))
      std::swap(a, b);
    llvm::Value *winner = builder.CreateSelect(builder.CreateFCmp(beats, b, a), b, a);
    // All ones is a NaN, and an OR is quicker than a second select.
    llvm::Type *bits = typeOf(e.dtype() == DType::Float32 ? DType::Int32 : DType::Int64, e.lanes());
    llvm::Value *nanMask = builder.CreateSExt(builder.CreateFCmpUNO(b, b), bits);
    return builder.CreateBitCast(builder.CreateOr(builder.CreateBitCast(winner, bits), nanMask),
                                 a->getType());
  };
  // clang-format off
  switch (e.op()) {
  case Op::Add: return builder.CreateFAdd(a, b);
  case Op::Sub: return builder.CreateFSub(a, b);
  case Op::Mul: return builder.CreateFMul(a, b);
  case Op::Div: return builder.CreateFDiv(a, b);
  case Op::Neg: return builder.CreateFNeg(a);
  case Op::Min: return extreme(llvm::CmpInst::FCMP_OLT);
  case Op::Max: return extreme(llvm::CmpInst::FCMP_OGT);
  case Op::Equal: return builder.CreateFCmpOEQ(a, b);
  case Op::Less: return builder.CreateFCmpOLT(a, b);
  case Op::LessEqual: return builder.CreateFCmpOLE(a, b);
  case Op::Abs: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a);
  case Op::Floor: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::floor, a);
  case Op::Ceil: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, a);
  case Op::Round: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::rint, a);
  case Op::Sqrt: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
  default: return b ? callMathLibrary(e, {a, b}) : callMathLibrary(e, {a});
  }
  // clang-format on
}

llvm::Value *ExprEmitter::callMathLibrary(const Expr &e, llvm::ArrayRef<llvm::Value *> arguments) {
  llvm::Type *scalar = typeOf(e.dtype(), 1);
  llvm::FunctionCallee function = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      mathFunctionName(e.op(), e.dtype()),
      llvm::FunctionType::get(scalar, std::vector(arguments.size(), scalar), false));
  // Nothing reads errno, so calls may be hoisted and merged. LLVM must not swap in other functions.
  auto *declaration = llvm::cast<llvm::Function>(function.getCallee());
  declaration->setDoesNotAccessMemory();
  declaration->setDoesNotThrow();
  declaration->setWillReturn();
  declaration->addFnAttr(llvm::Attribute::NoBuiltin);
  if (e.lanes() == 1)
    return builder.CreateCall(function, arguments);

  llvm::Value *result = llvm::PoisonValue::get(arguments[0]->getType());
  for (int lane = 0; lane < e.lanes(); ++lane) {
    std::vector<llvm::Value *> elements;
    for (llvm::Value *argument : arguments)
      elements.push_back(builder.CreateExtractElement(argument, lane));
    result = builder.CreateInsertElement(result, builder.CreateCall(function, elements), lane);
  }
  return result;
}

llvm::Value *ExprEmitter::translate(const Expr &e) {
  llvm::Type *type = typeOf(e.dtype(), e.lanes());
  switch (e.op()) {
  case Op::Constant:
    if (type->isFloatingPointTy())
      return llvm::ConstantFP::get(type, e.scalar().real());
    if (isStorageOnly(e.dtype()))
      return translate(bitcast(plainBits(e.dtype()), e));
    return llvm::ConstantInt::get(type, e.scalar().integer(), isSigned(e.dtype()));
  case Op::Symbol:
  case Op::Variable:
    if (llvm::isa<llvm::AllocaInst>(bindingOf(e)))
      return builder.CreateLoad(type, bindingOf(e));
    return bindingOf(e);
  case Op::Load:
    return emitLoad(e);
  case Op::Checked:
    return emitCheck(e);
  case Op::Pack:
    return emitPack(e);
  case Op::Cast:
    return emitCast(e);
  default:
    break;
  }
  llvm::Value *result =
      isNarrow(e) && isPolynomial(e) ? emitLowWord(e) : emitOperation(e, emitOperands(e));
  return e.dtype() == DType::Index ? builder.CreateSExt(result, type) : result;
}

llvm::Value *ExprEmitter::emitOperation(const Expr &e, llvm::ArrayRef<llvm::Value *> operands) {
  if (e.dtype() == DType::Index && (e.op() == Op::Div || e.op() == Op::Mod))
    return emitIndexDivision(e, operands[0], operands[1]);
  if (e.op() == Op::Fence) {
    auto *product = llvm::dyn_cast<llvm::Instruction>(operands[0]);
    if (product && product->getOpcode() == llvm::Instruction::FMul)
      product->setHasAllowContract(false);
    return operands[0];
  }
  if (e.op() == Op::Dot)
    return emitDot(builder, cpu, e, operands[0], operands[1], operands[2]);
  if (e.op() == Op::Bitcast)
    return builder.CreateBitCast(operands[0], typeOf(e.dtype(), e.lanes()));
  if (e.op() == Op::Select)
    return builder.CreateSelect(operands[0], operands[1], operands[2]);
  if (e.op() == Op::Extract)
    return builder.CreateExtractElement(operands[0], operands[1]);

  const auto apply = [&](llvm::Value *a, llvm::Value *b) {
    return isFloat(e.operand(0).dtype()) ? emitFloatOp(e, a, b) : emitIntegerOp(e, a, b);
  };
  return operands.size() == 1 ? apply(operands[0], nullptr)
                              : *std::ranges::fold_left_first(operands, apply);
}

} // namespace modelc::llvmgen
