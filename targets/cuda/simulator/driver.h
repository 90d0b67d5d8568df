// Implements the CUDA driver API for one simulated GPU, and refuses calls that break its rules.
#pragma once

#include "cuda/simulator/architecture.h"
#include "cuda/simulator/driver_api.h"
#include "cuda/simulator/driver_error.h"
#include "cuda/simulator/kernel_library.h"
#include "cuda/simulator/memory.h"
#include "cuda/simulator/simulator.h"
#include "cuda/simulator/stack_pool.h"
#include "cuda/simulator/work_queue.h"

#include <map>
#include <optional>
#include <set>
#include <thread>

namespace modelc::cuda::simulation {

/// A call that fails throws a DriverError. Not thread-safe.
class Driver {
public:
  Driver(const Path &source, const SimulatorOptions &options);

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define MODELC_DECLARE(name, parameters, arguments) void name parameters;
  MODELC_DRIVER_FUNCTIONS(MODELC_DECLARE)
#undef MODELC_DECLARE
#define MODELC_DECLARE(name, parameters, arguments) runtime::CublasStatus name parameters;
  MODELC_CUBLAS_FUNCTIONS(MODELC_DECLARE)
#undef MODELC_DECLARE
  // NOLINTEND(bugprone-macro-parentheses)

  /// Makes `diagnosis` what cuGetErrorString says about `result`.
  void explain(Result result, std::string diagnosis);

  /// Modules that are loaded from now on have the kernels of this source.
  void useSource(const Path &source) {
    kernels = std::make_shared<const KernelLibrary>(source, tracesAccesses);
  }
  void setOrder(ThreadOrder newOrder) { order = newOrder; }
  SimulatorStatistics statistics() const { return counts; }
  const AccessReports &accessReports() const { return reports; }

private:
  struct Function {
    ModuleHandle module;
    const Kernel *kernel;
    /// What a launch may ask for.
    unsigned mostSharedBytes = 48 << 10;
  };

  struct Node {
    NodeHandle handle = nullptr;
    std::vector<NodeHandle> dependencies;
    WorkQueue::Work work;
    /// Of a kernel node, from which its work is made when the graph is launched.
    std::function<WorkQueue::Work(bool startsEarly)> kernelWork;
    bool startsEarly = false;
  };
  /// Each node comes after those that it depends on.
  using Graph = std::vector<Node>;

  struct Capture {
    Graph graph;
    bool isInvalidated = false;
  };

  /// Everything that goes when the primary context's last user releases it.
  struct Context {
    ContextHandle handle = nullptr;
    int users = 0;
    /// The first fault of the GPU. From then on, every call that needs the context returns it.
    std::optional<DriverError> fault;

    DeviceMemory memory;
    std::map<const void *, Allocation> pinnedMemory;
    std::map<ModuleHandle, std::shared_ptr<const KernelLibrary>> modules;
    std::map<FunctionHandle, Function> functions;
    std::map<StreamHandle, Stream> streams;
    /// Empty until the event is recorded.
    std::map<EventHandle, std::optional<WorkQueue::Mark>> events;
    std::map<GraphHandle, Graph> graphs;
    std::map<ExecutableHandle, Graph> executables;
    std::map<StreamHandle, Capture> captures;
    std::map<runtime::CublasHandle, StreamHandle> cublasStreams;
    WorkQueue queue;

    Stream stream(StreamHandle handle) const;
    /// Enqueues work, unless the stream is capturing it.
    void submit(StreamHandle handle, WorkQueue::Work work);
    /// As in the global mode of capture, which is the strictest.
    void refuseWhileCapturing(const char *action);
    bool isPinned(const void *pointer) const;
    /// Where the host keeps the source or destination of a copy.
    std::byte *locate(const char *role, DeviceAddress address, size_t bytes) const;
    std::optional<WorkQueue::Mark> &event(EventHandle handle);
    /// Waits for what comes before a mark, or for everything.
    void finish(std::optional<WorkQueue::Mark> until = std::nullopt);
  };

  void requireInitialized() const;
  void requireDevice(int device) const;
  /// The calling thread's context, which must be alive and free of faults.
  Context &currentContext();
  /// Handles are never reused, so a stale one is always recognized.
  template <class Handle> Handle newHandle() { return reinterpret_cast<Handle>(++lastHandle); }
  /// Checks a launch, and copies its arguments.
  std::function<WorkQueue::Work(bool startsEarly)> workOf(const KernelNode &node);

  Architecture architecture;
  ThreadOrder order;
  bool tracesAccesses;
  std::shared_ptr<const KernelLibrary> kernels;
  StackPool stacks;

  bool initialized = false;
  std::optional<Context> primary;
  std::map<std::thread::id, std::vector<ContextHandle>> contextStacks;
  /// Small numbers name CUDA's built-in streams.
  uintptr_t lastHandle = 0x1000;

  /// All are kept, because callers may hold on to the text of cuGetErrorString.
  std::set<std::string> diagnoses;
  std::map<Result, const char *> latestDiagnosis;
  SimulatorStatistics counts;
  AccessReports reports;
};

} // namespace modelc::cuda::simulation
