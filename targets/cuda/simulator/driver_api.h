// The part of NVIDIA's driver API that the simulator implements. It is declared here so that modelc
// builds without CUDA; a test compares it with cuda.h.
#pragma once

#include "runtime/cuda/cublas.h"

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names, so that handles have the same types.
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUmod_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

/// X(our name, NVIDIA's name, value)
#define MODELC_DRIVER_RESULTS(X)                                                                   \
  X(Success, CUDA_SUCCESS, 0)                                                                      \
  X(InvalidValue, CUDA_ERROR_INVALID_VALUE, 1)                                                     \
  X(OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                      \
  X(NotInitialized, CUDA_ERROR_NOT_INITIALIZED, 3)                                                 \
  X(Deinitialized, CUDA_ERROR_DEINITIALIZED, 4)                                                    \
  X(InvalidDevice, CUDA_ERROR_INVALID_DEVICE, 101)                                                 \
  X(InvalidImage, CUDA_ERROR_INVALID_IMAGE, 200)                                                   \
  X(InvalidContext, CUDA_ERROR_INVALID_CONTEXT, 201)                                               \
  X(NoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                             \
  X(InvalidHandle, CUDA_ERROR_INVALID_HANDLE, 400)                                                 \
  X(IllegalState, CUDA_ERROR_ILLEGAL_STATE, 401)                                                   \
  X(NotFound, CUDA_ERROR_NOT_FOUND, 500)                                                           \
  X(IllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                               \
  X(MisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS, 716)                                         \
  X(LaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                                                   \
  X(CaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                                \
  X(CaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)

/// X(our name, NVIDIA's name, value)
#define MODELC_DEVICE_ATTRIBUTES(X)                                                                \
  X(MaxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                              \
  X(MaxBlockDimX, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                          \
  X(MaxGridDimX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                            \
  X(WarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                                                   \
  X(ComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                      \
  X(ComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

// clang-format off
/// X(name, parameters, arguments). Each returns a Result.
#define MODELC_DRIVER_FUNCTIONS(X)                                                                 \
  X(cuInit, (unsigned flags), (flags))                                                             \
  X(cuDriverGetVersion, (int *version), (version))                                                 \
  X(cuGetErrorName, (Result result, const char **name), (result, name))                            \
  X(cuGetErrorString, (Result result, const char **text), (result, text))                          \
  X(cuDeviceGetCount, (int *count), (count))                                                       \
  X(cuDeviceGet, (int *device, int ordinal), (device, ordinal))                                    \
  X(cuDeviceGetAttribute, (int *value, DeviceAttribute attribute, int device),                     \
    (value, attribute, device))                                                                    \
  X(cuDevicePrimaryCtxRetain, (ContextHandle *handle, int device), (handle, device))               \
  X(cuDevicePrimaryCtxRelease_v2, (int device), (device))                                          \
  X(cuCtxPushCurrent_v2, (ContextHandle handle), (handle))                                         \
  X(cuCtxPopCurrent_v2, (ContextHandle *handle), (handle))                                         \
  X(cuModuleLoadData, (ModuleHandle *module, const void *image), (module, image))                  \
  X(cuModuleUnload, (ModuleHandle module), (module))                                               \
  X(cuModuleGetFunction, (FunctionHandle *function, ModuleHandle module, const char *name),        \
    (function, module, name))                                                                      \
  X(cuFuncSetAttribute, (FunctionHandle function, FunctionAttribute attribute, int value),         \
    (function, attribute, value))                                                                  \
  X(cuMemAlloc_v2, (DeviceAddress *address, size_t bytes), (address, bytes))                       \
  X(cuMemFree_v2, (DeviceAddress address), (address))                                              \
  X(cuMemHostAlloc, (void **pointer, size_t bytes, unsigned flags), (pointer, bytes, flags))       \
  X(cuMemFreeHost, (void *pointer), (pointer))                                                     \
  X(cuMemcpyHtoDAsync_v2, (DeviceAddress to, const void *from, size_t bytes, StreamHandle stream), \
    (to, from, bytes, stream))                                                                     \
  X(cuMemcpyDtoHAsync_v2, (void *to, DeviceAddress from, size_t bytes, StreamHandle stream),       \
    (to, from, bytes, stream))                                                                     \
  X(cuMemcpyDtoDAsync_v2,                                                                          \
    (DeviceAddress to, DeviceAddress from, size_t bytes, StreamHandle stream),                     \
    (to, from, bytes, stream))                                                                     \
  X(cuMemsetD32Async, (DeviceAddress to, unsigned value, size_t count, StreamHandle stream),       \
    (to, value, count, stream))                                                                    \
  X(cuStreamCreate, (StreamHandle *stream, unsigned flags), (stream, flags))                       \
  X(cuStreamDestroy_v2, (StreamHandle stream), (stream))                                           \
  X(cuStreamSynchronize, (StreamHandle stream), (stream))                                          \
  X(cuStreamBeginCapture_v2, (StreamHandle stream, int mode), (stream, mode))                      \
  X(cuStreamEndCapture, (StreamHandle stream, GraphHandle *graph), (stream, graph))                \
  X(cuStreamIsCapturing, (StreamHandle stream, int *status), (stream, status))                     \
  X(cuStreamWaitEvent, (StreamHandle stream, EventHandle event, unsigned flags),                   \
    (stream, event, flags))                                                                        \
  X(cuEventCreate, (EventHandle *event, unsigned flags), (event, flags))                           \
  X(cuEventDestroy_v2, (EventHandle event), (event))                                               \
  X(cuEventRecord, (EventHandle event, StreamHandle stream), (event, stream))                      \
  X(cuEventSynchronize, (EventHandle event), (event))                                              \
  X(cuGraphCreate, (GraphHandle *graph, unsigned flags), (graph, flags))                           \
  X(cuGraphDestroy, (GraphHandle graph), (graph))                                                  \
  X(cuGraphAddKernelNode_v2,                                                                       \
    (NodeHandle *node, GraphHandle graph, const NodeHandle *dependencies, size_t count,            \
     const KernelNode *description),                                                               \
    (node, graph, dependencies, count, description))                                               \
  X(cuGraphAddDependencies_v2,                                                                     \
    (GraphHandle graph, const NodeHandle *from, const NodeHandle *to, const Edge *edges,           \
     size_t count),                                                                                \
    (graph, from, to, edges, count))                                                               \
  X(cuGraphInstantiateWithFlags,                                                                   \
    (ExecutableHandle *executable, GraphHandle graph, unsigned long long flags),                   \
    (executable, graph, flags))                                                                    \
  X(cuGraphExecKernelNodeSetParams_v2,                                                             \
    (ExecutableHandle executable, NodeHandle node, const KernelNode *description),                 \
    (executable, node, description))                                                               \
  X(cuGraphExecDestroy, (ExecutableHandle executable), (executable))                               \
  X(cuGraphLaunch, (ExecutableHandle executable, StreamHandle stream), (executable, stream))       \
  X(cuLaunchKernel,                                                                                \
    (FunctionHandle function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,     \
     unsigned blockY, unsigned blockZ, unsigned sharedBytes, StreamHandle stream,                  \
     void **parameters, void **extra),                                                             \
    (function, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, parameters, extra))
// clang-format on

namespace modelc::cuda::simulation {

using DeviceAddress = unsigned long long;
using ContextHandle = CUctx_st *;
using EventHandle = CUevent_st *;
using FunctionHandle = CUfunc_st *;
using ModuleHandle = CUmod_st *;
using StreamHandle = CUstream_st *;
using GraphHandle = CUgraph_st *;
using ExecutableHandle = CUgraphExec_st *;
using NodeHandle = CUgraphNode_st *;

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
  FunctionHandle function;
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  void **parameters;
  void **extra;
  void *unused[2];
};

/// CUgraphEdgeData. All zeros make an ordinary dependency.
struct Edge {
  /// Of both the port and the type.
  static constexpr unsigned char programmatic = 1;

  unsigned char fromPort;
  unsigned char toPort;
  unsigned char type;
  unsigned char reserved[5];

  bool operator==(const Edge &) const = default;
};

enum class FunctionAttribute : int { MaxDynamicSharedBytes = 8 };

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MODELC_ENUMERATOR(name, nvidiaName, value) name = value,
enum class Result : int { MODELC_DRIVER_RESULTS(MODELC_ENUMERATOR) };
enum class DeviceAttribute : int { MODELC_DEVICE_ATTRIBUTES(MODELC_ENUMERATOR) };
#undef MODELC_ENUMERATOR

/// What the stand-in libraries forward their calls to.
class DriverApi {
public:
#define MODELC_DECLARE(name, parameters, arguments) virtual Result name parameters noexcept = 0;
  MODELC_DRIVER_FUNCTIONS(MODELC_DECLARE)
#undef MODELC_DECLARE
#define MODELC_DECLARE(name, parameters, arguments)                                                \
  virtual runtime::CublasStatus name parameters noexcept = 0;
  MODELC_CUBLAS_FUNCTIONS(MODELC_DECLARE)
#undef MODELC_DECLARE

protected:
  ~DriverApi() = default;
};
// NOLINTEND(bugprone-macro-parentheses)

/// Exported by each stand-in: the driver that it forwards to, or null between simulations.
extern "C" DriverApi *modelcSimulatedDriver;

} // namespace modelc::cuda::simulation
