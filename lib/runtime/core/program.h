// The contract between the code that modelc generates and the runtime linked with it. Both end up
// in one library, so this is private and may change freely. Every field is a pointer or a 64-bit
// integer, which is all that the code generator can lay out.
#pragma once

#include <stdint.h>

struct ModelcRoutine;
struct ModelcTensor;

namespace modelc::runtime {

/// Every arena, weight and scratch block starts at a multiple of this.
inline constexpr int64_t bufferAlignment = 256;
/// But on a microcontroller, where that would waste memory, they start at a multiple of this.
inline constexpr int64_t microcontrollerAlignment = 8;
/// The length of Frame::counters, through which the blocks of a GPU kernel find which finishes
/// last.
inline constexpr int64_t cudaCounterCount = 1024;

enum Device : int64_t { Host = 0, Cuda = 1 };

/// A dynamic dimension. Its value comes from the first input axis that names it.
struct Symbol {
  const char *name;
  int64_t min;
  int64_t max;
};

struct Axis {
  int64_t extent;   ///< -1 if dynamic.
  int64_t symbol;   ///< Index into Program::symbols; always set on a dynamic input axis, else -1.
  const char *text; ///< "3", "batch", "2*length".
};

/// An input or output: dense and row-major.
struct Port {
  const char *name;
  int64_t typeCode; ///< A DLDataTypeCode.
  int64_t typeBits;
  int64_t device; ///< Where the plan wants it. The runtime stages a buffer that is elsewhere.
  int64_t rank;
  const Axis *axes;
  /// Not zero for an output whose shape depends on the data. The plan calls modelcPublish for it.
  int64_t isOwned;
  int64_t isString;
};

/// A tensor that the context keeps from run to run.
struct State {
  /// Describes it as the model's input.
  const Port *port;
  /// It starts as zeros of this shape, whose symbols are those of inputs.
  const Axis *initialAxes;
  int64_t growingAxis; ///< -1 if it has none.
  /// The symbol for the room along that axis, which the runtime sets; -1 if the state is dense.
  int64_t capacitySymbol;
  /// Otherwise a run writes a second buffer, and the two change places if it succeeds.
  int64_t isInPlace;
  /// Not zero if runs only read it or append to it.
  int64_t isAppendOnly;
  /// Not zero if the data decides its next shape. The plan calls modelcKeepState for it.
  int64_t isMeasured;
  /// Not zero if an empty result leaves it as it is.
  int64_t hasPlaceholder;
};

/// What a run with given symbol values needs.
struct Needs {
  int64_t arenaBytes[2]; ///< By Device.
  int64_t scratchBytesPerThread;
};

/// What the plan sees of a run. Tables are indexed by Device. The runtime extends this struct.
struct Frame {
  /// Not zero if the plan must call modelcAfterCall.
  int64_t observed;
  /// Not zero if the plan must call modelcBeforeTrip.
  int64_t cancellable;
  /// For random operators.
  uint64_t seed;

  // Only pointers follow, so their offsets scale with a pointer's size.
  const int64_t *symbols;
  void *const *inputs;
  void *const *outputs;
  const void *weights[2];
  void *arena[2];
  /// Zero before a run. A kernel that meets a bad index stores 1 + an index into
  /// Program::indexErrors, clamps the index and carries on.
  int32_t *status[2];
  /// The address of each growing buffer, as modelcGrow last left it.
  void *const *growing;
  /// On the GPU. All are zero between kernels.
  uint32_t *counters;
  /// For each state, its buffer and then its second buffer.
  void *const *states;
};

/// A CPU that the library has kernels for.
struct CpuLevel {
  const char *name;
  /// The LLVM names of the features that it has, with commas between them: "sse4.2,avx2,fma".
  const char *features;
  /// Runs the plan with those kernels. Stops at the first routine below that returns other than 0,
  /// and returns that.
  int64_t (*run)(Frame *frame);
};

/// Runs the tasks [begin, end). `arguments` holds pointers and integers, a word each.
using HostKernel = void (*)(const int64_t *arguments, int64_t begin, int64_t end, void *scratch);

/// A call of a plug-in's routine.
struct RoutineCall {
  const ModelcRoutine *routine;
  const char *description;
  const void *data;
  int64_t dataBytes;
  int64_t inputCount;
  int64_t outputCount;
  /// The call whose state it uses: its own number, or an earlier one.
  int64_t stateOwner;
};

/// What a weights file starts with. The host's weights follow, and then the GPU's, each at a
/// multiple of bufferAlignment.
struct WeightsHeader {
  char magic[8] = {'M', 'O', 'D', 'E', 'L', 'C', 'W', '\n'};
  int64_t version = 1;
  /// Of the contents, in hexadecimal.
  char hash[64] = {};
};

struct Program {
  const char *name;
  /// Null in a WebAssembly module and on a microcontroller.
  const char *graphJson;

  int64_t symbolCount;
  const Symbol *symbols;
  int64_t inputCount;
  const Port *inputs;
  int64_t outputCount;
  const Port *outputs;

  /// The best last. `prepare` may not run on a CPU that has none of them.
  int64_t cpuLevelCount;
  const CpuLevel *cpuLevels;

  /// By Device. Both lie in host memory; the second is uploaded once per model.
  const void *weights[2];
  int64_t weightsBytes[2];

  /// Null for a model that never uses the GPU.
  const void *fatbin;
  int64_t cudaKernelCount;
  const char *const *cudaKernelNames;

  const char *const *shapeErrors;
  const char *const *indexErrors;

  /// Writes the extents of all outputs and then the states' next ones (-1 where the data decides),
  /// and two Needs: this run's, and that of a token at the states' bounds, if they have any.
  /// Returns 0, or 1 + an index into `shapeErrors` if these sizes do not suit the model.
  int64_t (*prepare)(const int64_t *symbols, int64_t *outputExtents, Needs *needs);

  int64_t growingBufferCount;

  int64_t routineCallCount;
  const RoutineCall *routineCalls;

  /// If these are not empty, `weights` are instead in this file beside the library.
  const char *weightsFile = "";
  const char *weightsHash = "";

  int64_t stateCount = 0;
  const State *states = nullptr;

  /// The dynamic shared memory of each GPU kernel. Null if none has any.
  const int64_t *cudaSharedBytes = nullptr;
  /// Not zero if the GPU kernels are built for programmatic dependent launch.
  int64_t hasDependentLaunch = 0;

  /// On a microcontroller: all the memory that the runtime has, and the most bytes that each
  /// growing buffer and each of the states' buffers can need.
  void *staticMemory = nullptr;
  int64_t staticMemoryBytes = 0;
  const int64_t *growingBufferBounds = nullptr;
  const int64_t *stateBufferBounds = nullptr;
};

extern "C" {

/// Defined by the generated code.
extern const Program modelcProgram; // NOLINT(bugprone-dynamic-static-initializers)

/// Runs `tasks` tasks (perhaps none) on the context's threads and waits for them.
int64_t modelcRunTasks(Frame *frame, HostKernel kernel, const int64_t *arguments, int64_t tasks);

/// Enqueues a one-dimensional launch, unless `blocks` is 0. Each parameter is one word. Launches
/// with nothing else between them reach the GPU as one CUDA graph.
int64_t modelcLaunch(Frame *frame, int64_t kernel, const int64_t *arguments, int64_t argumentCount,
                     int64_t blocks, int64_t threads);

/// Copies within the GPU by launching `kernel`, which is the one of move_kernel.h.
int64_t modelcMove(Frame *frame, int64_t kernel, void *to, const void *from, int64_t bytes);

/// Makes one of Program::routineCalls, on its inputs followed by its outputs.
int64_t modelcCallRoutine(Frame *frame, int64_t call, int64_t device, const ModelcTensor *tensors);

/// Copies in stream order. On return a host destination holds the data and a host source may be
/// overwritten.
int64_t modelcCopy(Frame *frame, void *to, int64_t toDevice, const void *from, int64_t fromDevice,
                   int64_t bytes);

/// Makes a growing buffer hold at least `bytes`, keeping its first `keptBytes`. A negative size
/// stands for one that overflowed.
int64_t modelcGrow(Frame *frame, int64_t buffer, int64_t device, int64_t bytes, int64_t keptBytes);

/// Hands an owned output, which lies on the host, to the caller.
int64_t modelcPublish(Frame *frame, int64_t output, void *data, const int64_t *extents);

/// Makes a tensor on the state's device its next value, unless it is a mere placeholder.
int64_t modelcKeepState(Frame *frame, int64_t state, const void *data, const int64_t *extents);

/// Says that the run has saved `count` rows of a state, each of `length` elements, before it
/// overwrites them. `offsets` has where each starts, in elements, or -1 for one that needs no care.
int64_t modelcNoteSavedRows(Frame *frame, int64_t state, const int64_t *offsets, const void *rows,
                            int64_t count, int64_t length);

/// Fails the run with `message`, because sizes that came from the data do not suit the model.
int64_t modelcRefuse(Frame *frame, const char *message);

/// Ends the run if it has been cancelled. Each trip of a loop starts with this.
int64_t modelcBeforeTrip(Frame *frame);

/// Tells the observer that entry `call` of the graph JSON's `kernels` has run. `outputs` are the
/// addresses of that entry's outputs, on `device`.
int64_t modelcAfterCall(Frame *frame, int64_t call, int64_t device, void *const *outputs,
                        int64_t outputCount);

} // extern "C"

} // namespace modelc::runtime
