#include "llvm/emit/emit_plan.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/tensor/onnx_types.h"
#include "llvm/emit/expr_emitter.h"
#include "modelc/plugin.h"
#include "runtime/core/program.h"
#include "runtime/cuda/move_kernel.h"
#include "support/overloaded.h"

#include <llvm/IR/Module.h>

namespace modelc::llvmgen {
namespace {

constexpr size_t wordBytes = 8;
/// More than any memory holds, and far from overflowing.
constexpr double mostElements = 0x1p48;

/// A function that takes pointers and returns a status.
class PlanFunction {
public:
  PlanFunction(llvm::Module &module, const char *name, size_t parameters)
      : builder(module.getContext()), expressions(builder),
        function(llvm::Function::Create(
            llvm::FunctionType::get(builder.getInt64Ty(),
                                    std::vector<llvm::Type *>(parameters, builder.getPtrTy()),
                                    false),
            llvm::Function::InternalLinkage, name, module)) {
    function->setDoesNotThrow();
    builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", function));
  }

  llvm::Value *field(llvm::Value *base, size_t byteOffset) {
    return builder.CreatePtrAdd(base, builder.getInt64(byteOffset));
  }

  llvm::Value *loadPointer(llvm::Value *base, size_t byteOffset) {
    return builder.CreateLoad(builder.getPtrTy(), field(base, byteOffset));
  }

  void bindSymbols(const Exprs &symbols, llvm::Value *table) {
    for (size_t i = 0; i < symbols.size(); ++i)
      expressions.bind(symbols[i],
                       builder.CreateLoad(builder.getInt64Ty(), field(table, i * wordBytes)));
  }

  void returnIf(llvm::Value *condition, llvm::Value *status) {
    llvm::BasicBlock *leave = expressions.newBlock("fail");
    llvm::BasicBlock *stay = expressions.newBlock("next");
    builder.CreateCondBr(condition, leave, stay);
    llvm::IRBuilder<>(leave).CreateRet(status);
    builder.SetInsertPoint(stay);
  }

  llvm::Function *finish() {
    builder.CreateRet(builder.getInt64(0));
    return function;
  }

  llvm::IRBuilder<> builder;
  ExprEmitter expressions;
  llvm::Function *function;
};

class RunEmitter : PlanFunction {
public:
  RunEmitter(llvm::Module &module, const Plan &plan, std::vector<std::string> &indexErrors)
      : PlanFunction(module, "run", 1), module(module), plan(plan), indexErrors(indexErrors),
        frame(function->getArg(0)), words(builder.CreateAlloca(builder.getInt64Ty())) {
    for (const std::string &name : cudaKernelNames(plan))
      cudaKernels.emplace(name, cudaKernels.size());
  }

  llvm::Function *emit() {
    bindSymbols(plan.symbols, loadPointer(frame, offsetof(runtime::Frame, symbols)));
    declareMeasuredSymbols();
    for (const Buffer &buffer : plan.buffers)
      if (!isGrowing(buffer))
        addresses[buffer] = locate(buffer);
    emitSteps(plan.steps);
    publishOwnedOutputs();
    keepMeasuredStates();
    words->setOperand(0, builder.getInt64(mostWords));
    return finish();
  }

  void operator()(const CopyStep &copy) {
    grow(copy.to, copy.from.value, copy.offset);
    const Expr bytes = copy.from.value.bytes();
    llvm::Value *to = builder.CreatePtrAdd(addressOf(copy.to), expressions.emit(copy.offset));
    if (copy.isWithinGpu())
      launch(runtime::moveKernelName, {to, addressOf(copy.from), expressions.emit(bytes)},
             ceilDiv(bytes, runtime::bytesPerMovingBlock), runtime::threadsPerMovingBlock);
    else
      callRuntime("modelcCopy", {to, number(copy.to.device), addressOf(copy.from),
                                 number(copy.from.device), expressions.emit(bytes)});
  }

  void operator()(const MeasureStep &measure) {
    for (size_t i = 0; i < measure.symbols.size(); ++i)
      set(measure.symbols[i],
          builder.CreateLoad(builder.getInt64Ty(), field(addressOf(measure.from), i * wordBytes)));
  }

  void operator()(const AssignStep &assign) {
    const Words values = emitAll(assign.values);
    for (size_t i = 0; i < values.size(); ++i)
      set(assign.symbols[i], values[i]);
  }

  void operator()(const Requirement &requirement) {
    expressions.branch(expressions.emit(!requirement.condition), [&] {
      callRuntime("modelcRefuse", {builder.CreateGlobalString(requirement.message)});
    });
  }

  void operator()(const LoopStep &loop) {
    llvm::Value *trips = expressions.emit(loop.tripCount);
    set(loop.iteration, builder.getInt64(0));
    llvm::BasicBlock *test = expressions.newBlock("test");
    llvm::BasicBlock *body = expressions.newBlock("trip");
    llvm::BasicBlock *after = expressions.newBlock("done");
    builder.CreateBr(test);
    builder.SetInsertPoint(test);
    expressions.forget();
    llvm::Value *trip = expressions.emit(loop.iteration);
    builder.CreateCondBr(
        builder.CreateAnd(builder.CreateICmpSLT(trip, trips), expressions.emit(loop.keepGoing)),
        body, after);
    builder.SetInsertPoint(body);
    expressions.branch(isSet(offsetof(runtime::Frame, cancellable)),
                       [&] { callRuntime("modelcBeforeTrip", {}); });
    emitSteps(loop.body);
    set(loop.iteration, builder.CreateAdd(trip, builder.getInt64(1)));
    builder.CreateBr(test);
    builder.SetInsertPoint(after);
  }

  void operator()(const CallStep &step) {
    const LevelSet levels = step.call.levels();
    if (levels.isEvery() || levels == LevelSet::below(plan.cpuLevels.size()))
      emitCall(step);
    else
      expressions.branch(isAmong(levels), [&] { emitCall(step); });
  }

private:
  using Words = std::vector<llvm::Value *>;

  void emitCall(const CallStep &step) {
    const std::vector<CallEntry> entries = entriesOf(step.call);
    const Values results = entries.back().outputs();
    growAll(results, step.device);
    emitVariants(
        step.call.variants,
        [&](const Variant &variant) {
          for (const Launch &preparation :
               std::span(variant.launches).first(variant.launches.size() - 1)) {
            growAll(preparation.outputs, step.device);
            emitLaunch(preparation, step.device);
            const auto entry = std::ranges::find(entries, preparation.outputs, &CallEntry::outputs);
            notifyObserver(entryCount + (entry - entries.begin()), preparation.outputs,
                           step.device);
          }
          emitLaunch(variant.launches.back(), step.device);
        },
        step.device);
    entryCount += std::ssize(entries);
    reportSavedRows(results);
    notifyObserver(entryCount - 1, results, step.device);
  }

  /// Whether the model runs at one of these CPU levels.
  llvm::Value *isAmong(LevelSet levels) {
    if (levels.isEvery())
      return builder.getTrue();
    llvm::Value *level =
        builder.CreateLoad(builder.getInt64Ty(), field(frame, offsetof(runtime::Frame, cpuLevel)));
    return builder.CreateTrunc(builder.CreateLShr(builder.getInt64(levels.bits), level),
                               builder.getInt1Ty());
  }

  llvm::Value *number(Device device) { return builder.getInt64(std::to_underlying(device)); }

  llvm::Value *isSet(size_t flagOffset) {
    return builder.CreateIsNotNull(
        builder.CreateLoad(builder.getInt64Ty(), field(frame, flagOffset)));
  }

  llvm::Value *perDevice(size_t tableOffset, Device device) {
    return loadPointer(frame, tableOffset + (std::to_underlying(device) * wordBytes));
  }

  llvm::Value *locate(const Buffer &buffer) {
    const auto &[kind, position] = plan.locations.at(buffer);
    const auto fromTable = [&](size_t table) {
      return loadPointer(loadPointer(frame, table), *position.asInteger() * wordBytes);
    };
    if (kind == Location::Kind::Input)
      return fromTable(offsetof(runtime::Frame, inputs));
    if (kind == Location::Kind::Output)
      return fromTable(offsetof(runtime::Frame, outputs));
    if (kind == Location::Kind::Growing)
      return fromTable(offsetof(runtime::Frame, growing));
    if (kind == Location::Kind::State)
      return fromTable(offsetof(runtime::Frame, states));
    const size_t bases = kind == Location::Kind::Weights ? offsetof(runtime::Frame, weights)
                                                         : offsetof(runtime::Frame, arena);
    return builder.CreatePtrAdd(perDevice(bases, buffer.device), expressions.emit(position));
  }

  bool isGrowing(const Buffer &buffer) const {
    return plan.locations.at(buffer).kind == Location::Kind::Growing;
  }

  llvm::Value *addressOf(const Buffer &buffer) {
    const auto fixed = addresses.find(buffer);
    return fixed == addresses.end() ? locate(buffer) : fixed->second;
  }

  Words addressesOf(const Values &values, Device device) {
    Words found;
    for (const Value &value : values)
      found.push_back(addressOf({value, device}));
    return found;
  }

  Words emitAll(const Exprs &values) {
    Words emitted;
    for (const Expr &value : values)
      emitted.push_back(expressions.emit(value));
    return emitted;
  }

  void set(const Expr &symbol, llvm::Value *value) {
    builder.CreateStore(value, expressions.bindingOf(symbol));
  }

  /// Each starts within its bounds, since it may be read after a loop that never set it.
  void declareMeasuredSymbols() {
    const Overloaded symbolsOf{[](const MeasureStep &measure) { return measure.symbols; },
                               [](const AssignStep &assign) { return assign.symbols; },
                               [](const LoopStep &loop) { return Exprs{loop.iteration}; },
                               [](const auto &) { return Exprs{}; }};
    forEachStep(plan.steps, [&](const Step &step) {
      for (const Expr &symbol : std::visit(symbolsOf, step.kind)) {
        expressions.bind(symbol, builder.CreateAlloca(builder.getInt64Ty()));
        set(symbol, expressions.emit(clamp(0, symbol.bounds().min, symbol.bounds().max)));
      }
    });
  }

  /// Makes room in a growing buffer for `contents` at `offset`, keeping what lies before that.
  void grow(const Buffer &buffer, const Value &contents, const Expr &offset) {
    if (!isGrowing(buffer))
      return;
    // The data can ask for any size, so the product is first taken where it cannot overflow.
    Expr elements = 1.0;
    for (const Expr &extent : contents.shape())
      elements = elements * cast(DType::Float64, extent);
    const Expr bytes = select(elements < mostElements, offset + contents.bytes(), -1);
    callRuntime("modelcGrow", emitAll({plan.locations.at(buffer).position,
                                       std::to_underlying(buffer.device), bytes, offset}));
  }

  void publishOwnedOutputs() {
    expressions.forget();
    for (size_t i = 0; i < plan.outputs.size(); ++i) {
      const Buffer &output = plan.outputs[i];
      if (output.value.hasMeasuredShape())
        callRuntime("modelcPublish",
                    {builder.getInt64(i), addressOf(output), pass(emitAll(output.value.shape()))});
    }
  }

  void keepMeasuredStates() {
    for (size_t i = 0; i < plan.states.size(); ++i)
      if (const Buffer after = plan.states[i].after(); after.value.hasMeasuredShape())
        callRuntime("modelcKeepState",
                    {builder.getInt64(i), addressOf(after), pass(emitAll(after.value.shape()))});
  }

  /// Hands over the undo log of a state, if that is what a call has just written.
  void reportSavedRows(const Values &results) {
    expressions.forget();
    for (size_t i = 0; i < plan.states.size(); ++i) {
      const PlannedState &state = plan.states[i];
      if (!state.inPlace || !std::ranges::contains(results, state.inPlace->savedOffsets))
        continue;
      const Value &rows = state.inPlace->savedRows;
      callRuntime("modelcNoteSavedRows",
                  concat(Words{builder.getInt64(i)},
                         addressesOf({state.inPlace->savedOffsets, rows}, state.device),
                         emitAll(rows.shape())));
    }
  }

  /// Stores words in the one array that all calls share.
  llvm::Value *pass(const Words &values) {
    for (size_t i = 0; i < values.size(); ++i)
      builder.CreateStore(values[i], field(words, i * wordBytes));
    mostWords = std::max(mostWords, values.size());
    return words;
  }

  void callRuntime(const char *name, Words arguments) {
    arguments.insert(arguments.begin(), frame);
    std::vector<llvm::Type *> types(arguments.size());
    std::ranges::transform(arguments, types.begin(), &llvm::Value::getType);
    llvm::Value *status =
        builder.CreateCall(module.getOrInsertFunction(
                               name, llvm::FunctionType::get(builder.getInt64Ty(), types, false)),
                           arguments);
    returnIf(builder.CreateIsNotNull(status), status);
  }

  void emitSteps(const Steps &steps) {
    for (const Step &step : steps) {
      expressions.forget();
      std::visit(*this, step.kind);
    }
  }

  void growAll(const Values &outputs, Device device) {
    for (const Value &output : outputs)
      grow({output, device}, output, 0);
  }

  /// `entry` is a position in the graph JSON's `kernels`.
  void notifyObserver(int64_t entry, const Values &outputs, Device device) {
    expressions.branch(isSet(offsetof(runtime::Frame, observed)), [&] {
      callRuntime("modelcAfterCall",
                  {builder.getInt64(entry), number(device), pass(addressesOf(outputs, device)),
                   builder.getInt64(outputs.size())});
    });
  }

  void emitVariants(std::span<const Variant> variants,
                    const std::function<void(const Variant &)> &emitOne, Device device) {
    const Variant &variant = variants.front();
    expressions.forget();
    if (variants.size() == 1)
      return emitOne(variant);

    llvm::Value *addressBits = builder.getInt64(0);
    for (const Launch &launch : variant.launches)
      for (llvm::Value *address : addressesOf(concat(launch.inputs, launch.outputs), device))
        addressBits =
            builder.CreateOr(addressBits, builder.CreatePtrToInt(address, builder.getInt64Ty()));
    llvm::Value *isAligned =
        builder.CreateIsNull(builder.CreateAnd(addressBits, variant.alignment - 1));
    expressions.branch(
        builder.CreateAnd({isAmong(variant.levels), expressions.emit(variant.guard), isAligned}),
        [&] { emitOne(variant); }, [&] { emitVariants(variants.subspan(1), emitOne, device); });
  }

  /// Passes a ModelcTensor for each tensor, and after those their extents.
  void emitRoutineCall(const Launch &call, Device device) {
    static_assert(sizeof(ModelcTensor) == 4 * wordBytes);
    const Values tensors = concat(call.inputs, call.outputs);
    Words descriptors, extents;
    for (const Value &tensor : tensors) {
      const size_t shapeOffset =
          (tensors.size() * sizeof(ModelcTensor)) + (extents.size() * wordBytes);
      descriptors.insert(descriptors.end(), {addressOf({tensor, device}), field(words, shapeOffset),
                                             builder.getInt64(tensor.rank()),
                                             builder.getInt64(toOnnxType(tensor.dtype()))});
      extents = concat(std::move(extents), emitAll(tensor.shape()));
    }
    callRuntime("modelcCallRoutine", {builder.getInt64(routineCallCount++), number(device),
                                      pass(concat(descriptors, extents))});
  }

  void emitLaunch(const Launch &call, Device device) {
    if (call.routine)
      return emitRoutineCall(call, device);
    expressions.forget();
    const Kernel &kernel = *call.kernel;
    Words arguments = addressesOf(concat(call.inputs, call.outputs), device);
    for (const Expr &symbol : kernel.symbols)
      arguments.push_back(expressions.emit(symbol));
    if (kernel.checksIndices) {
      arguments.push_back(perDevice(offsetof(runtime::Frame, status), device));
      arguments.push_back(builder.getInt64(indexErrors.size() + 1));
      indexErrors = concat(std::move(indexErrors), call.checks);
    }
    if (kernel.hasCounters())
      arguments.push_back(loadPointer(frame, offsetof(runtime::Frame, counters)));
    if (device == Device::Host)
      callRuntime("modelcRunTasks", {declareKernel(module, kernel.name), pass(arguments),
                                     expressions.emit(kernel.task.extent())});
    else
      launch(kernel.name, arguments, kernel.task.extent(), kernel.thread.extent());
  }

  void launch(const std::string &kernel, const Words &arguments, const Expr &blocks,
              const Expr &threads) {
    callRuntime("modelcLaunch", {builder.getInt64(cudaKernels.at(kernel)), pass(arguments),
                                 builder.getInt64(arguments.size()), expressions.emit(blocks),
                                 expressions.emit(threads)});
  }

  llvm::Module &module;
  const Plan &plan;
  std::vector<std::string> &indexErrors;
  llvm::Value *frame;
  llvm::AllocaInst *words;
  size_t mostWords = 1;
  int64_t entryCount = 0;
  int64_t routineCallCount = 0;
  std::map<std::string, size_t> cudaKernels;
  BufferMap<llvm::Value *> addresses;
};

} // namespace

std::vector<std::string> cudaKernelNames(const Plan &plan) {
  std::vector<std::string> names;
  for (const Kernel *kernel : kernelsOn(Device::Cuda, plan.steps))
    names.push_back(kernel->name);
  if (movesOnGpu(plan.steps))
    names.emplace_back(runtime::moveKernelName);
  return names;
}

llvm::Function *emitPrepare(llvm::Module &module, const Plan &plan) {
  PlanFunction prepare(module, "prepare", 3);
  auto &[builder, expressions, function] = prepare;
  prepare.bindSymbols(plan.symbols, function->getArg(0));
  for (size_t i = 0; i < plan.requirements.size(); ++i)
    prepare.returnIf(expressions.emit(!plan.requirements[i].condition), builder.getInt64(i + 1));

  const auto storeWords = [&](const Exprs &values, llvm::Value *array) {
    for (size_t i = 0; i < values.size(); ++i)
      builder.CreateStore(expressions.emit(values[i]), prepare.field(array, i * wordBytes));
  };
  Exprs extents;
  for (const Buffer &output : plan.outputs)
    extents = concat(std::move(extents), output.value.shape());
  for (const PlannedState &state : plan.states)
    extents = concat(std::move(extents), state.output.shape());
  std::ranges::replace_if(extents, &Expr::isMeasured, -1);
  storeWords(extents, function->getArg(1));
  static_assert(sizeof(runtime::Needs) == 3 * wordBytes);
  Exprs needs{plan.memoryOf(Device::Host).arenaBytes, plan.memoryOf(Device::Cuda).arenaBytes,
              plan.scratchBytesPerThread};
  const Substitution atBound = dimensionsAtBound(plan);
  for (const Expr &bytes : Exprs(needs))
    needs.push_back(atBound.empty() ? 0 : substitute(bytes, atBound));
  storeWords(needs, function->getArg(2));
  return prepare.finish();
}

llvm::Function *emitRun(llvm::Module &module, const Plan &plan,
                        std::vector<std::string> &indexErrors) {
  return RunEmitter(module, plan, indexErrors).emit();
}

} // namespace modelc::llvmgen
