#include "driver/library_kind.h"

#include "llvm/emit/emit.h"
#include "plan/static_memory.h"
#include "support/text.h"

namespace modelc {
namespace {

/// Beyond this, tools that read libraries begin to fail.
constexpr int64_t mostEmbeddedBytes = int64_t{3} << 29;
/// Engines refuse a module of more than 1 GiB. This leaves room for the code.
constexpr int64_t mostBytesInModule = 1'000'000'000;
constexpr int64_t wasmMemoryBytes = int64_t{1} << 32;
/// The stack, the tables and the context.
constexpr int64_t wasmRuntimeBytes = llvmgen::wasmWeightsAddress + (3 << 20);
/// A Cortex-M's memory map has no larger region for flash.
constexpr int64_t mostFlashBytes = int64_t{1} << 29;

std::string_view placeOf(Architecture architecture) {
  return architecture == Architecture::Wasm32 ? "a WebAssembly module" : "a microcontroller";
}

int64_t weightsBytesOf(const Plan &plan) {
  return plan.memory[0].weightsBytes + plan.memory[1].weightsBytes;
}

void checkOptionsWithoutSystem(const CompileOptions &options, Architecture architecture) {
  if (options.target == Target::Cuda)
    throw usageError("--target=cuda needs Linux and a driver, which {} lacks",
                     placeOf(architecture))
        .withNote("leave out --target, or compile for a Linux triple");
  if (architecture == Architecture::Thumb && options.weights == WeightsPlace::External)
    throw usageError("--weights=external needs a file system, which a microcontroller lacks")
        .withNote("leave it out: the weights stay in flash");
}

void checkWasmMemory(const Plan &plan, const CompileOptions &options) {
  const auto least = [](const Expr &bytes) {
    return std::clamp<int64_t>(bytes.bounds().min, 0, int64_t{1} << 48);
  };
  int64_t tensors =
      least(plan.memoryOf(Device::Host).arenaBytes) + least(plan.scratchBytesPerThread);
  for (const Buffer &port : concat(plan.inputs, plan.outputs))
    tensors += least(port.value.bytes());
  for (const PlannedState &state : plan.states)
    tensors += least(state.before().value.bytes()) * (state.inPlace ? 1 : 2);
  const int64_t weights = weightsBytesOf(plan);
  if (const int64_t excess = wasmRuntimeBytes + weights + tensors - wasmMemoryBytes; excess > 0)
    throw modelError(
        "with {} of weights and at least {} of tensors, the model is {} too large: wasm32 "
        "addresses only 4 GiB",
        formatBytes(weights), formatBytes(tensors), formatBytes(excess))
        .withNote(weights > tensors ? "quantize the weights, or halve them with --precision=bf16"
                                    : "take smaller inputs, with --dim or --shape");
  if (options.weights == WeightsPlace::Embedded && weights > mostBytesInModule)
    throw usageError("--weights=embedded: the weights take {}, but engines refuse a module of more "
                     "than 1 GiB",
                     formatBytes(weights))
        .withNote("leave the option out, and they go into a file beside it");
}

} // namespace

std::string_view usualExtension(Architecture architecture) {
  return architecture == Architecture::Wasm32  ? ".wasm"
         : architecture == Architecture::Thumb ? ".a"
                                               : ".so";
}

llvmgen::LibraryKind libraryKindOf(const CompileOptions &options) {
  using enum llvmgen::LibraryKind;
  const Architecture architecture = cpuFor(options).architecture;
  const std::string name = options.library.string(), extension = options.library.extension();
  if (hasOperatingSystem(architecture)) {
    if (extension == ".so" || extension == ".a")
      return extension == ".so" ? Shared : Static;
    const Error error =
        usageError("the output '{}' must be named like DIR/NAME.so or DIR/NAME.a", name);
    throw extension == ".wasm" ? error.withNote("a WebAssembly module needs --triple=wasm32")
                               : error;
  }
  checkOptionsWithoutSystem(options, architecture);
  if (extension != usualExtension(architecture))
    throw usageError("for {}, the output '{}' must be named like DIR/NAME{}", placeOf(architecture),
                     name, usualExtension(architecture));
  return architecture == Architecture::Wasm32 ? Wasm : Static;
}

void checkPlugins(const std::vector<std::string> &backends, Architecture architecture) {
  for (const std::string &name : backends)
    if (!hasOperatingSystem(architecture) && !std::ranges::contains(builtInBackends(), name))
      throw usageError("the plug-in '{}' needs Linux, which {} lacks", name, placeOf(architecture))
          .withNote("leave out --backend, and write any custom operator as an ONNX function");
}

void checkFit(const Graph &graph, Architecture architecture) {
  if (architecture != Architecture::Thumb)
    return;
  for (const Value &input : graph.inputs)
    for (const Expr &extent : input.shape())
      if (extent.bounds().max >= INT32_MAX)
        throw modelError("dimension '{}' of '{}' has no bound, but a microcontroller's memory is "
                         "sized when compiling",
                         printable(toString(extent)), printable(input.name()))
            .withNote(printable(fmt::format("give it one, as with --dim '{}=0..8'", extent)));
}

void checkFit(const Plan &plan, const CompileOptions &options) {
  const Architecture architecture = cpuFor(options).architecture;
  if (architecture == Architecture::Wasm32)
    checkWasmMemory(plan, options);
  if (architecture != Architecture::Thumb)
    return;
  staticMemoryOf(plan);
  if (weightsBytesOf(plan) > mostFlashBytes)
    throw modelError("the weights take {}, but a Cortex-M addresses at most {} of flash",
                     formatBytes(weightsBytesOf(plan)), formatBytes(mostFlashBytes))
        .withNote("quantize them, or take a smaller model");
}

bool hasExternalWeights(const Plan &plan, const CompileOptions &options) {
  const bool isWasm = cpuFor(options).architecture == Architecture::Wasm32;
  return options.weights == WeightsPlace::External ||
         (options.weights == WeightsPlace::BySize &&
          weightsBytesOf(plan) > (isWasm ? mostBytesInModule : mostEmbeddedBytes));
}

} // namespace modelc
