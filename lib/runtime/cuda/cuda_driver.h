// The part of NVIDIA's driver API that the runtime uses. It is loaded with dlopen, so a library
// opens on a machine without CUDA. A test compares these declarations with cuda.h.
#pragma once

#include "runtime/core/basics.h"
#include "runtime/core/status.h"

// NOLINTBEGIN(readability-identifier-naming): the driver's own names.
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUmod_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace modelc::runtime {

using CudaResult = int;
using CudaAddress = unsigned long long;
using CudaContext = CUctx_st *;
using CudaEvent = CUevent_st *;
using CudaFunction = CUfunc_st *;
using CudaGraph = CUgraph_st *;
using CudaGraphExecutable = CUgraphExec_st *;
using CudaGraphNode = CUgraphNode_st *;
using CudaModule = CUmod_st *;
using CudaStream = CUstream_st *;

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct CudaKernelNode {
  CudaFunction function;
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  void **parameters;
  void *unused[3];
};

/// CUgraphEdgeData.
struct CudaEdge {
  unsigned char fromPort;
  unsigned char toPort;
  unsigned char type;
  unsigned char reserved[5];
};

/// The later kernel may start once every block of the earlier has said so, and waits for it itself.
inline constexpr CudaEdge cudaProgrammaticEdge{.fromPort = 1, .type = 1};

inline constexpr CudaResult cudaOutOfMemory = 2;
inline constexpr CudaResult cudaNotInitialized = 3;
inline constexpr unsigned cudaUntimedEvent = 2;
/// The handle that names a different stream on each thread.
inline constexpr uintptr_t cudaPerThreadStream = 2;
inline constexpr int cudaComputeCapabilityMajor = 75;
inline constexpr int cudaComputeCapabilityMinor = 76;
inline constexpr int cudaMostDynamicSharedBytes = 8;

/// X(name, parameters...) for each function. All return a CudaResult.
#define MODELC_CUDA_FUNCTIONS(X)                                                                   \
  X(cuInit, unsigned)                                                                              \
  X(cuDriverGetVersion, int *)                                                                     \
  X(cuGetErrorName, CudaResult, const char **)                                                     \
  X(cuGetErrorString, CudaResult, const char **)                                                   \
  X(cuDeviceGetCount, int *)                                                                       \
  X(cuDeviceGet, int *, int)                                                                       \
  X(cuDeviceGetAttribute, int *, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, CudaContext *, int)                                                  \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                             \
  X(cuCtxPushCurrent_v2, CudaContext)                                                              \
  X(cuCtxPopCurrent_v2, CudaContext *)                                                             \
  X(cuModuleLoadData, CudaModule *, const void *)                                                  \
  X(cuModuleUnload, CudaModule)                                                                    \
  X(cuModuleGetFunction, CudaFunction *, CudaModule, const char *)                                 \
  X(cuFuncSetAttribute, CudaFunction, int, int)                                                    \
  X(cuMemAlloc_v2, CudaAddress *, size_t)                                                          \
  X(cuMemFree_v2, CudaAddress)                                                                     \
  X(cuMemHostAlloc, void **, size_t, unsigned)                                                     \
  X(cuMemFreeHost, void *)                                                                         \
  X(cuMemcpyHtoDAsync_v2, CudaAddress, const void *, size_t, CudaStream)                           \
  X(cuMemcpyDtoHAsync_v2, void *, CudaAddress, size_t, CudaStream)                                 \
  X(cuMemcpyDtoDAsync_v2, CudaAddress, CudaAddress, size_t, CudaStream)                            \
  X(cuMemsetD32Async, CudaAddress, unsigned, size_t, CudaStream)                                   \
  X(cuStreamCreate, CudaStream *, unsigned)                                                        \
  X(cuStreamDestroy_v2, CudaStream)                                                                \
  X(cuStreamSynchronize, CudaStream)                                                               \
  X(cuStreamIsCapturing, CudaStream, int *)                                                        \
  X(cuStreamWaitEvent, CudaStream, CudaEvent, unsigned)                                            \
  X(cuEventCreate, CudaEvent *, unsigned)                                                          \
  X(cuEventDestroy_v2, CudaEvent)                                                                  \
  X(cuEventRecord, CudaEvent, CudaStream)                                                          \
  X(cuEventSynchronize, CudaEvent)                                                                 \
  X(cuLaunchKernel, CudaFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
    unsigned, CudaStream, void **, void **)

/// These came with CUDA 12. An older driver gets its kernels one by one.
#define MODELC_CUDA_GRAPH_FUNCTIONS(X)                                                             \
  X(cuGraphCreate, CudaGraph *, unsigned)                                                          \
  X(cuGraphDestroy, CudaGraph)                                                                     \
  X(cuGraphAddKernelNode_v2, CudaGraphNode *, CudaGraph, const CudaGraphNode *, size_t,            \
    const CudaKernelNode *)                                                                        \
  X(cuGraphInstantiateWithFlags, CudaGraphExecutable *, CudaGraph, unsigned long long)             \
  X(cuGraphExecKernelNodeSetParams_v2, CudaGraphExecutable, CudaGraphNode, const CudaKernelNode *) \
  X(cuGraphExecDestroy, CudaGraphExecutable)                                                       \
  X(cuGraphLaunch, CudaGraphExecutable, CudaStream)

/// This came with CUDA 12.3. With an older driver, no kernel starts early.
#define MODELC_CUDA_EDGE_FUNCTIONS(X)                                                              \
  X(cuGraphAddDependencies_v2, CudaGraph, const CudaGraphNode *, const CudaGraphNode *,            \
    const CudaEdge *, size_t)

class CudaDriver : Immovable {
public:
  /// Opens and initializes the driver.
  Status open(ModelcError *error);

  /// Turns a failure into a status and a message that starts "cannot `action`".
  Status check(CudaResult result, const char *action, ModelcError *error,
               Status status = MODELC_CUDA_FAILED) const {
    return result == 0 ? MODELC_OK : explain(result, action, error, status);
  }

#define MODELC_DECLARE(name, ...) CudaResult (*name)(__VA_ARGS__) = nullptr;
  MODELC_CUDA_FUNCTIONS(MODELC_DECLARE)
  MODELC_CUDA_GRAPH_FUNCTIONS(MODELC_DECLARE)
  MODELC_CUDA_EDGE_FUNCTIONS(MODELC_DECLARE)
#undef MODELC_DECLARE
  bool hasGraphs = true;

private:
  template <class Function> Status find(Function &function, const char *name, ModelcError *error);
  Status explain(CudaResult result, const char *action, ModelcError *error, Status status) const;

  void *library = nullptr;
};

} // namespace modelc::runtime
