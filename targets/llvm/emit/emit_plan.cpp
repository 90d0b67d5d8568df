#include "llvm/emit/emit_plan.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/run_seed.h"
#include "ir/expr/shape.h"
#include "ir/tensor/onnx_types.h"
#include "llvm/emit/expr_emitter.h"
#include "modelc/plugin.h"
#include "runtime/core/program.h"
#include "runtime/cuda/move_kernel.h"
#include "support/overloaded.h"

#include <fmt/format.h>
#include <llvm/IR/Module.h>

namespace modelc::llvmgen {
namespace {

constexpr size_t wordBytes = 8;
/// More than any memory holds, and far from overflowing.
constexpr double mostElements = 0x1p48;

/// A function that takes pointers and returns a status.
llvm::Function *declare(llvm::Module &module, const std::string &name, size_t parameters) {
  llvm::IRBuilder<> types(module.getContext());
  auto *type = llvm::FunctionType::get(
      types.getInt64Ty(), std::vector<llvm::Type *>(parameters, types.getPtrTy()), false);
  auto *function = llvm::cast<llvm::Function>(module.getOrInsertFunction(name, type).getCallee());
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  function->setDoesNotThrow();
  return function;
}

/// Defines one of those.
class PlanFunction {
public:
  PlanFunction(llvm::Function *function, const TargetCpu &cpu)
      : builder(function->getContext()), expressions(builder, cpu), function(function) {
    builder.SetInsertPoint(llvm::BasicBlock::Create(function->getContext(), "entry", function));
  }

  llvm::Value *field(llvm::Value *base, size_t byteOffset) {
    return builder.CreatePtrAdd(base, builder.getInt64(byteOffset));
  }

  llvm::Value *loadPointer(llvm::Value *table, size_t position) {
    return builder.CreateLoad(builder.getPtrTy(),
                              builder.CreateConstGEP1_64(builder.getPtrTy(), table, position));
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
  RunEmitter(llvm::Module &module, const Plan &plan, size_t level, const TargetCpu &cpu)
      : PlanFunction(declareRun(module, level), cpu), module(module), plan(plan), level(level),
        pointerBytes(cpu.pointerBytes()), indexErrors(plan), frame(function->getArg(0)),
        words(builder.CreateAlloca(builder.getInt64Ty())) {
    for (const std::string &name : cudaKernelNames(plan))
      cudaKernels.emplace(name, cudaKernels.size());
  }

  void emit() {
    bindSymbols(plan.symbols, framePointer(offsetof(runtime::Frame, symbols)));
    bindSymbols({runSeed()}, field(frame, offsetof(runtime::Frame, seed)));
    declareMeasuredSymbols();
    for (const Buffer &buffer : plan.buffers)
      if (!isGrowing(buffer))
        addresses[buffer] = locate(buffer);
    emitSteps(plan.steps);
    publishOwnedOutputs();
    keepMeasuredStates();
    words->setOperand(0, builder.getInt64(mostWords));
    finish();
  }

  void operator()(const CopyStep &copy) {
    grow(copy.to, copy.from.value, copy.offset);
    const Expr bytes = copy.from.value.bytes();
    llvm::Value *to = builder.CreatePtrAdd(addressOf(copy.to), expressions.emit(copy.offset));
    if (copy.isWithinGpu())
      callRuntime("modelcMove", {builder.getInt64(cudaKernels.at(runtime::moveKernelName)), to,
                                 addressOf(copy.from), expressions.emit(bytes)});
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
    const std::vector<CallEntry> entries = entriesOf(step.call);
    if (step.call.levels().contains(level))
      expressions.branch(expressions.emit(step.call.condition),
                         [&] { emitCall(step.call.atLevel(level), entries, step.device); });
    entryCount += std::ssize(entries);
  }

private:
  using Words = std::vector<llvm::Value *>;

  /// `entries` are those of all levels, as the graph JSON has them.
  void emitCall(const Call &call, const std::vector<CallEntry> &entries, Device device) {
    const Values results = entries.back().outputs();
    growAll(results, device);
    emitVariants(
        call.variants,
        [&](const Variant &variant) {
          for (const Launch &preparation :
               std::span(variant.launches).first(variant.launches.size() - 1)) {
            growAll(preparation.outputs, device);
            emitLaunch(preparation, device);
            const auto entry = std::ranges::find(entries, preparation.outputs, &CallEntry::outputs);
            notifyObserver(entryCount + (entry - entries.begin()), preparation.outputs, device);
          }
          emitLaunch(variant.launches.back(), device);
        },
        device);
    reportSavedRows(results);
    notifyObserver(entryCount + std::ssize(entries) - 1, results, device);
  }

  llvm::Value *number(Device device) { return builder.getInt64(std::to_underlying(device)); }

  llvm::Value *isSet(size_t flagOffset) {
    return builder.CreateIsNotNull(
        builder.CreateLoad(builder.getInt64Ty(), field(frame, flagOffset)));
  }

  /// `offset` is that on this machine, whose pointers may be wider.
  llvm::Value *framePointer(size_t offset) {
    constexpr size_t first = offsetof(runtime::Frame, symbols);
    return loadPointer(field(frame, first), (offset - first) / sizeof(void *));
  }

  llvm::Value *perDevice(size_t tableOffset, Device device) {
    return framePointer(tableOffset + (std::to_underlying(device) * sizeof(void *)));
  }

  llvm::Value *locate(const Buffer &buffer) {
    const auto &[kind, position] = plan.locations.at(buffer);
    const auto fromTable = [&](size_t table) {
      return loadPointer(framePointer(table), *position.asInteger());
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
  llvm::Value *pass(const Words &values, size_t stride = wordBytes) {
    for (size_t i = 0; i < values.size(); ++i)
      builder.CreateStore(values[i], field(words, i * stride));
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
      callRuntime("modelcAfterCall", {builder.getInt64(entry), number(device),
                                      pass(addressesOf(outputs, device), pointerBytes),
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
        builder.CreateAnd(expressions.emit(variant.guard), isAligned), [&] { emitOne(variant); },
        [&] { emitVariants(variants.subspan(1), emitOne, device); });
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
      arguments.push_back(builder.getInt64(indexErrors.firstCodes.at(call.checks)));
    }
    if (kernel.hasCounters())
      arguments.push_back(framePointer(offsetof(runtime::Frame, counters)));
    if (device == Device::Host)
      callRuntime("modelcRunTasks", {declareKernel(module, kernel.name), pass(arguments),
                                     expressions.emit(kernel.task.extent())});
    else
      callRuntime("modelcLaunch",
                  {builder.getInt64(cudaKernels.at(kernel.name)), pass(arguments),
                   builder.getInt64(arguments.size()), expressions.emit(kernel.task.extent()),
                   expressions.emit(kernel.thread.extent())});
  }

  llvm::Module &module;
  const Plan &plan;
  size_t level;
  size_t pointerBytes;
  IndexErrors indexErrors;
  llvm::Value *frame;
  llvm::AllocaInst *words;
  size_t mostWords = 1;
  int64_t entryCount = 0;
  int64_t routineCallCount = 0;
  std::map<std::string, size_t> cudaKernels;
  BufferMap<llvm::Value *> addresses;
};

} // namespace

IndexErrors::IndexErrors(const Plan &plan) {
  forEachStep(plan.steps, [&](const Step &step) {
    if (const auto *call = std::get_if<CallStep>(&step.kind))
      forEachLaunch(call->call, [&](const Launch &launch) {
        if (firstCodes.try_emplace(launch.checks, messages.size() + 1).second)
          messages = concat(std::move(messages), launch.checks);
      });
  });
}

std::vector<std::string> cudaKernelNames(const Plan &plan) {
  std::vector<std::string> names;
  for (const Kernel *kernel : kernelsOn(Device::Cuda, plan.steps))
    names.push_back(kernel->name);
  if (movesOnGpu(plan.steps))
    names.emplace_back(runtime::moveKernelName);
  return names;
}

llvm::Function *emitPrepare(llvm::Module &module, const Plan &plan, const TargetCpu &cpu) {
  PlanFunction prepare(declare(module, "modelcPrepare", 3), cpu);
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

llvm::Function *declareRun(llvm::Module &module, size_t level) {
  return declare(module, fmt::format("modelcRun{}", level), 1);
}

void emitRun(llvm::Module &module, const Plan &plan, size_t level, const TargetCpu &cpu) {
  RunEmitter(module, plan, level, cpu).emit();
}

} // namespace modelc::llvmgen
