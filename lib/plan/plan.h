// The plan is the host program of a compiled model: what is called and copied, in what order, and
// where each tensor lives.
#pragma once

#include "fusion/in_place.h"
#include "fusion/layout.h"
#include "ir/expr/rewrite.h"
#include "schedule/call.h"

#include <array>

namespace modelc {

/// Numbered as the runtime numbers them.
enum class Device : uint8_t { Host, Cuda };
constexpr size_t deviceCount = 2;
std::string_view toString(Device device);

/// A value on one device. A value that crosses devices has two buffers.
struct Buffer {
  Value value;
  Device device = Device::Host;

  bool operator==(const Buffer &) const = default;
  struct Hash {
    size_t operator()(const Buffer &buffer) const {
      return std::hash<Value>()(buffer.value) + std::to_underlying(buffer.device);
    }
  };
};

template <class T> using BufferMap = std::unordered_map<Buffer, T, Buffer::Hash>;

struct Step;
using Steps = std::vector<Step>;

struct CallStep {
  Call call;
  Device device = Device::Host;
};

/// Copies all of `from` to a byte offset in `to`.
struct CopyStep {
  Buffer from;
  Buffer to;
  Expr offset = 0;

  bool isWithinGpu() const { return from.device == Device::Cuda && to.device == Device::Cuda; }
};

/// Sets symbols to the int64 elements of a tensor on the host.
struct MeasureStep {
  Buffer from;
  Exprs symbols;
  Origin origin;
};

/// Evaluates all the values, then sets all the symbols.
struct AssignStep {
  Exprs symbols;
  Exprs values;
};

struct LoopStep {
  Expr iteration;
  Expr tripCount;
  Expr keepGoing;
  Steps body;
};

struct Step {
  std::variant<CallStep, CopyStep, MeasureStep, AssignStep, Requirement, LoopStep> kind;
  /// The partition that it belongs to, or that a copy is made for.
  size_t partition = 0;
};

struct Partition {
  std::string backend;
  Device device = Device::Host;
  Origins nodes;
  /// Why it is not on the preferred back end; empty if it is.
  std::string reason;
};

struct Location {
  /// A buffer whose size is only known mid-run is Growing: the context enlarges it on demand.
  enum class Kind : uint8_t { Input, Output, Weights, Arena, Growing, State };
  Kind kind = Kind::Arena;
  /// A byte offset in the weights or the arena; otherwise a number.
  Expr position;
};

struct DeviceMemory {
  /// The constants, in the order of their offsets.
  Values weights;
  int64_t weightsBytes = 0;
  Expr arenaBytes = 0;
  /// The most bytes that are live at once: no arena can be smaller.
  Expr lowerBoundBytes = 0;
};

/// A tensor that the context keeps from run to run.
struct PlannedState {
  /// The model's input and output.
  Value input;
  Value output;
  Shape initialShape;
  std::optional<size_t> growingAxis;
  bool hasPlaceholder = false;
  Device device = Device::Host;
  /// Otherwise it has two buffers, which change places after each run.
  std::optional<InPlaceState> inPlace;
  /// Whether runs leave what it holds as it is, so that it can be taken back to an earlier length.
  bool isAppendOnly = false;

  /// What a run starts with, and what it leaves.
  Buffer before() const { return {inPlace ? inPlace->storage : input, device}; }
  Buffer after() const { return {inPlace ? inPlace->storage : output, device}; }
};

/// What became of the model on the way.
struct Statistics {
  size_t nodesBefore = 0;
  size_t nodesAfter = 0;
  Expr bytesSavedByFusion = 0;
};

/// What a library was built from. It holds no path and no time, so builds stay reproducible.
struct Provenance {
  /// Such as "--dim=batch=1..8".
  std::vector<std::string> options;
  /// Empty if the graph came from no file.
  std::string modelSha256;
};

/// By a kernel's name: what the device's compiler says that it takes, on each architecture.
using ResourcesByKernel = std::map<std::string, std::vector<Details>>;

struct Plan {
  std::string name;
  std::string target;
  std::string precision = "fp32";
  /// The names of the CPU levels, the best last.
  std::vector<std::string> cpuLevels;
  Exprs symbols;
  std::vector<Requirement> requirements;
  std::vector<Buffer> inputs;
  std::vector<Buffer> outputs;
  PortMeanings meanings;
  ModelInfo info;
  Provenance provenance;
  std::vector<PlannedState> states;
  std::vector<Partition> partitions;
  Steps steps;
  Layouts layouts;
  std::vector<Remark> remarks;
  Statistics statistics;
  /// The name of the file beside the library that holds the weights; empty if they are embedded.
  std::string weightsFile;
  /// Whether a GPU kernel may start before the previous one has ended.
  bool hasDependentLaunch = false;
  /// Empty until the device's code has been compiled.
  ResourcesByKernel resources;

  // Filled in by planMemory().

  /// Every buffer, in order of first use.
  std::vector<Buffer> buffers;
  BufferMap<Location> locations;
  std::array<DeviceMemory, deviceCount> memory;
  Expr scratchBytesPerThread = 0;
  int64_t growingBufferCount = 0;

  bool uses(Device device) const;
  const DeviceMemory &memoryOf(Device device) const { return memory[std::to_underlying(device)]; }
};

/// Calls `action` on each step in order, and on a loop before its body.
void forEachStep(const Steps &steps, const std::function<void(const Step &)> &action);
void forEachStep(Steps &steps, const std::function<void(Step &)> &action);

/// Makes launches of the same code and level share one kernel, and gives each kernel a name of its
/// own.
void shareKernels(Steps &steps);

/// The lowest CPU level that takes the same variants as `level` in every call.
size_t firstLevelLike(size_t level, const Steps &steps);

/// The calls of routines, in order.
std::vector<const Call *> routineCallsIn(const Steps &steps);

/// Whether any step copies within the GPU.
bool movesOnGpu(const Steps &steps);

/// The dimensions of a run that adds one token to states that are nearly at their bounds. Empty if
/// no state has a bound.
Substitution dimensionsAtBound(const Plan &plan);

/// The kernels of a device that are compiled for these levels, each once, in order of first use.
std::vector<const Kernel *> kernelsOn(Device device, const Steps &steps, LevelSet levels = {});

} // namespace modelc
