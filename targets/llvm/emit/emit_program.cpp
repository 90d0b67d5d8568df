// The tables that describe a model to the runtime, field for field as in runtime/core/program.h.
#include "ir/tensor/dlpack_types.h"
#include "llvm/emit/emit_plan.h"
#include "plan/formulas.h"
#include "plan/static_memory.h"
#include "runtime/core/program.h"
#include "runtime/cuda/cublas.h"
#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace modelc::llvmgen {
namespace {

class Tables {
public:
  using Word = llvm::Constant *;
  using Words = std::vector<Word>;

  Tables(llvm::Module &module, const Plan &plan, Architecture architecture)
      : module(module), plan(plan), architecture(architecture), formulas(plan) {}

  Word number(int64_t value) const {
    return llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(module.getContext()), value);
  }

  Word null() const {
    return llvm::ConstantPointerNull::get(llvm::PointerType::get(module.getContext(), 0));
  }

  Word text(std::string_view value) const {
    return define(llvm::ConstantDataArray::getString(module.getContext(), value));
  }

  Word external(const char *name) const {
    llvm::GlobalVariable *symbol =
        module.getOrInsertGlobal(name, llvm::Type::getInt8Ty(module.getContext()));
    symbol->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return symbol;
  }

  /// Data that only a library for Linux has.
  Word onLinux(const char *name) const {
    return hasOperatingSystem(architecture) ? external(name) : null();
  }

  Word hostWeights() const {
    return architecture == Architecture::Wasm32
               ? llvm::ConstantExpr::getIntToPtr(number(wasmWeightsAddress), null()->getType())
               : external(weightsSymbols[0]);
  }

  /// The last fields of the program.
  Words staticMemory() const {
    if (architecture != Architecture::Thumb)
      return {null(), number(0), null(), null()};
    const StaticMemory memory = staticMemoryOf(plan);
    auto *type = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), memory.poolBytes);
    auto *pool = new llvm::GlobalVariable(module, type, false, llvm::GlobalValue::InternalLinkage,
                                          llvm::Constant::getNullValue(type), "modelcPool");
    pool->setAlignment(llvm::Align(runtime::microcontrollerAlignment));
    return {pool, number(memory.poolBytes), numbers(memory.growingBuffers),
            numbers(memory.stateBuffers)};
  }

  Word numbers(const std::vector<int64_t> &values) const {
    return table(values, [&](int64_t value) { return number(value); });
  }

  template <class Struct> Word record(const Words &fields) const {
    invariant(fields.size() * sizeof(int64_t) == sizeof(Struct), "a table has changed");
    return llvm::ConstantStruct::getAnon(module.getContext(), fields);
  }

  template <class Items, class Describe>
  Word table(const Items &items, const Describe &describe) const {
    Words rows;
    for (const auto &item : items)
      rows.push_back(describe(item));
    return define(llvm::ConstantStruct::getAnon(module.getContext(), rows));
  }

  Word symbols() const {
    return table(plan.symbols, [&](const Expr &symbol) {
      return record<runtime::Symbol>(
          {text(symbol.name()), number(symbol.bounds().min), number(symbol.bounds().max)});
    });
  }

  Word port(const Buffer &buffer) {
    const Value &value = buffer.value;
    const DLDataType type = toDlpack(value.dtype());
    return record<runtime::Port>({text(value.name()), number(type.code), number(type.bits),
                                  number(std::to_underlying(buffer.device)), number(value.rank()),
                                  axes(value.shape()), number(value.hasMeasuredShape()),
                                  number(plan.meanings.strings.contains(value.name()))});
  }

  Word ports(const std::vector<Buffer> &buffers) {
    return table(buffers, [&](const Buffer &buffer) { return port(buffer); });
  }

  Word state(const PlannedState &state) {
    const bool hasCapacity = state.inPlace && state.growingAxis;
    return record<runtime::State>(
        {define(port({state.input, state.device})), axes(state.initialShape),
         number(state.growingAxis ? static_cast<int64_t>(*state.growingAxis) : -1),
         hasCapacity ? symbolNumber(state.inPlace->storage.shape()[*state.growingAxis])
                     : number(-1),
         number(state.inPlace.has_value()), number(state.isAppendOnly),
         number(state.output.hasMeasuredShape()), number(state.hasPlaceholder)});
  }

  Word cpuLevel(const TargetCpu &cpu, size_t level) const {
    return record<runtime::CpuLevel>({text(cpu.levelName()),
                                      hasOperatingSystem(architecture)
                                          ? text(fmt::format("{}", fmt::join(cpu.features, ",")))
                                          : null(),
                                      declareRun(module, firstLevelLike(level, plan.steps))});
  }

  Word routineCall(const Call &call, int64_t stateOwner) const {
    const Launch &launch = call.fallback();
    const Routine &routine = *launch.routine;
    llvm::GlobalVariable *data =
        define(llvm::ConstantDataArray::getString(module.getContext(), routine.data));
    data->setAlignment(llvm::Align(alignof(std::max_align_t)));
    return record<runtime::RoutineCall>(
        {module.getOrInsertGlobal(routine.symbol, llvm::Type::getInt8Ty(module.getContext())),
         text(printable(fmt::format("node '{}' ({}): {}", call.origins[0].name,
                                    call.origins[0].opType, routine.symbol))),
         data, number(routine.data.size()), number(launch.inputs.size()),
         number(launch.outputs.size()), number(stateOwner)});
  }

private:
  llvm::GlobalVariable *define(Word contents) const {
    auto *global = new llvm::GlobalVariable(module, contents->getType(), true,
                                            llvm::GlobalValue::PrivateLinkage, contents);
    // Equal strings and tables are then merged, and none is padded for vectors.
    global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
    global->setAlignment(module.getDataLayout().getABITypeAlign(contents->getType()));
    return global;
  }

  /// -1 for anything but a symbol.
  Word symbolNumber(const Expr &extent) const {
    const auto symbol = std::ranges::find(plan.symbols, extent);
    return number(symbol == plan.symbols.end() ? -1 : symbol - plan.symbols.begin());
  }

  Word axes(const Shape &shape) {
    return table(shape, [&](const Expr &extent) {
      return record<runtime::Axis>({number(extent.asInteger().value_or(-1)), symbolNumber(extent),
                                    text(formulas.textOf(extent))});
    });
  }

  llvm::Module &module;
  const Plan &plan;
  Architecture architecture;
  Formulas formulas;
};

/// A handle of cuBLAS takes megabytes, so all its calls use the state of the first.
int64_t stateOwnerOf(const Call *call, const std::vector<const Call *> &calls) {
  const auto callsCublas = [](const Call *c) {
    return c->fallback().routine->symbol == runtime::cublasRoutineName;
  };
  return (callsCublas(call) ? std::ranges::find_if(calls, callsCublas)
                            : std::ranges::find(calls, call)) -
         calls.begin();
}

} // namespace

void emitProgram(llvm::Module &module, const Plan &plan, const CpuLevels &levels) {
  const std::vector<std::string> indexErrors = IndexErrors(plan).messages;
  llvm::Function *prepare = emitPrepare(module, plan, commonCpu(levels));
  const std::vector<std::string> cudaKernels = cudaKernelNames(plan);
  std::vector<int64_t> sharedBytes(cudaKernels.size());
  std::ranges::transform(kernelsOn(Device::Cuda, plan.steps), sharedBytes.begin(),
                         &Kernel::dynamicSharedBytes);
  const std::vector<const Call *> routineCalls = routineCallsIn(plan.steps);

  Tables t(module, plan, levels.front().architecture);
  const Tables::Words fields{
      t.text(plan.name),
      t.onLinux(graphJsonSymbol),
      t.number(plan.symbols.size()),
      t.symbols(),
      t.number(plan.inputs.size()),
      t.ports(plan.inputs),
      t.number(plan.outputs.size()),
      t.ports(plan.outputs),
      t.number(levels.size()),
      t.table(levels, [&](const TargetCpu &cpu) { return t.cpuLevel(cpu, &cpu - levels.data()); }),
      t.hostWeights(),
      t.onLinux(weightsSymbols[1]),
      t.number(plan.memory[0].weightsBytes),
      t.number(plan.memory[1].weightsBytes),
      plan.uses(Device::Cuda) ? t.external(fatbinSymbol) : t.null(),
      t.number(cudaKernels.size()),
      t.table(cudaKernels, [&](const std::string &name) { return t.text(name); }),
      t.table(plan.requirements, [&](const Requirement &r) { return t.text(r.message); }),
      indexErrors.empty()
          ? t.null()
          : t.table(indexErrors, [&](const std::string &message) { return t.text(message); }),
      prepare,
      t.number(plan.growingBufferCount),
      t.number(routineCalls.size()),
      t.table(
          routineCalls,
          [&](const Call *call) { return t.routineCall(*call, stateOwnerOf(call, routineCalls)); }),
      t.onLinux(weightsFileSymbol),
      t.onLinux(weightsHashSymbol),
      t.number(plan.states.size()),
      t.table(plan.states, [&](const PlannedState &state) { return t.state(state); }),
      t.numbers(sharedBytes),
      t.number(plan.hasDependentLaunch),
  };
  llvm::Constant *program = t.record<runtime::Program>(concat(fields, t.staticMemory()));
  auto *global =
      new llvm::GlobalVariable(module, program->getType(), true, llvm::GlobalValue::ExternalLinkage,
                               program, "modelcProgram");
  global->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

} // namespace modelc::llvmgen
