// Checks the runtime's declarations of the driver API against the CUDA toolkit's.
#include "runtime/cuda/cublas.h"
#include "runtime/cuda/cuda_driver.h"

#include <catch2/catch_test_macros.hpp>

#include <cublas_v2.h>
#include <cuda.h>
#include <dlfcn.h>

#include <type_traits>
#include <utility>

using namespace modelc;
using namespace modelc::runtime;

namespace {

/// A type of NVIDIA's, as the runtime spells it. It passes enumerations as int.
template <class T> struct Ours : std::conditional<std::is_enum_v<T>, int, T> {};
template <> struct Ours<CUstreamCaptureStatus *> : std::type_identity<int *> {};
template <>
struct Ours<const CUDA_KERNEL_NODE_PARAMS *> : std::type_identity<const CudaKernelNode *> {};

template <> struct Ours<const CUgraphEdgeData *> : std::type_identity<const CudaEdge *> {};

template <class Result, class... Parameters>
auto withPlainTypes(Result (*)(Parameters...))
    -> Ours<Result>::type (*)(typename Ours<Parameters>::type...);

/// And the other way round for cuBLAS, whose functions are overloaded.
template <class T> struct Cublas : std::type_identity<T> {};
template <> struct Cublas<CublasOperation> : std::type_identity<cublasOperation_t> {};
template <> struct Cublas<CublasType> : std::type_identity<cudaDataType> {};
template <> struct Cublas<CublasCompute> : std::type_identity<cublasComputeType_t> {};
template <> struct Cublas<CublasAlgorithm> : std::type_identity<cublasGemmAlgo_t> {};
template <class... Parameters>
struct Cublas<void(Parameters...)>
    : std::type_identity<cublasStatus_t (*)(typename Cublas<Parameters>::type...)> {};

} // namespace

TEST_CASE("driver signatures and constants are those of cuda.h") {
#define CHECK_SIGNATURE(name, ...)                                                                 \
  STATIC_CHECK(std::is_same_v<decltype(withPlainTypes(&::name)), decltype(CudaDriver::name)>);
  MODELC_CUDA_FUNCTIONS(CHECK_SIGNATURE)
  MODELC_CUDA_GRAPH_FUNCTIONS(CHECK_SIGNATURE)
  MODELC_CUDA_EDGE_FUNCTIONS(CHECK_SIGNATURE)
  STATIC_CHECK(sizeof(CudaEdge) == sizeof(CUgraphEdgeData));
  STATIC_CHECK(offsetof(CudaEdge, fromPort) == offsetof(CUgraphEdgeData, from_port));
  STATIC_CHECK(offsetof(CudaEdge, type) == offsetof(CUgraphEdgeData, type));
  STATIC_CHECK(cudaProgrammaticEdge.fromPort == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  STATIC_CHECK(cudaProgrammaticEdge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
  STATIC_CHECK(cudaMostDynamicSharedBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  using Theirs = CUDA_KERNEL_NODE_PARAMS;
  STATIC_CHECK(sizeof(CudaKernelNode) == sizeof(Theirs));
  STATIC_CHECK(offsetof(CudaKernelNode, grid) == offsetof(Theirs, gridDimX));
  STATIC_CHECK(offsetof(CudaKernelNode, block) == offsetof(Theirs, blockDimX));
  STATIC_CHECK(offsetof(CudaKernelNode, sharedBytes) == offsetof(Theirs, sharedMemBytes));
  STATIC_CHECK(offsetof(CudaKernelNode, parameters) == offsetof(Theirs, kernelParams));
  STATIC_CHECK(cudaOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
  STATIC_CHECK(cudaNotInitialized == CUDA_ERROR_NOT_INITIALIZED);
  STATIC_CHECK(cudaUntimedEvent == CU_EVENT_DISABLE_TIMING);
  CHECK(cudaPerThreadStream == addressOf(CU_STREAM_PER_THREAD));
  STATIC_CHECK(cudaComputeCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  STATIC_CHECK(cudaComputeCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

TEST_CASE("driver functions are exported by libcuda.so, in the versions that cuda.h selects") {
  void *library = dlopen(CUDA_DRIVER_LIBRARY, RTLD_NOW);
  REQUIRE(library);
#define SPELLING(name) #name
#define EXPANDED_SPELLING(name) SPELLING(name)
#define CHECK_NAME(name, ...)                                                                      \
  CHECK(dlsym(library, #name) != nullptr);                                                         \
  CHECK(std::string(#name) == EXPANDED_SPELLING(name));
  MODELC_CUDA_FUNCTIONS(CHECK_NAME)
  MODELC_CUDA_GRAPH_FUNCTIONS(CHECK_NAME)
  MODELC_CUDA_EDGE_FUNCTIONS(CHECK_NAME)
  dlclose(library);
}

TEST_CASE("cuBLAS's signatures and constants are those of cublas_v2.h") {
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define CHECK_CUBLAS(name, parameters, arguments)                                                  \
  STATIC_CHECK(requires { static_cast<Cublas<void parameters>::type>(&::name); });
  // NOLINTEND(bugprone-macro-parentheses)
  MODELC_CUBLAS_FUNCTIONS(CHECK_CUBLAS)

  const auto same = [](auto ours, int theirs) { return std::to_underlying(ours) == theirs; };
  STATIC_CHECK(same(CublasCompute::Float32, CUBLAS_COMPUTE_32F));
  STATIC_CHECK(same(CublasCompute::Float64, CUBLAS_COMPUTE_64F));
  STATIC_CHECK(same(CublasCompute::Float32ByFloat16, CUBLAS_COMPUTE_32F_FAST_16F));
  STATIC_CHECK(same(CublasCompute::Float32ByBFloat16, CUBLAS_COMPUTE_32F_FAST_16BF));
  STATIC_CHECK(same(CublasCompute::Float32ByTf32, CUBLAS_COMPUTE_32F_FAST_TF32));
  STATIC_CHECK(same(CublasType::Float32, CUDA_R_32F));
  STATIC_CHECK(same(CublasType::Float64, CUDA_R_64F));
  STATIC_CHECK(same(CublasType::Float16, CUDA_R_16F));
  STATIC_CHECK(same(CublasType::BFloat16, CUDA_R_16BF));
  STATIC_CHECK(same(CublasOperation::Plain, CUBLAS_OP_N));
  STATIC_CHECK(same(CublasOperation::Transposed, CUBLAS_OP_T));
  STATIC_CHECK(same(CublasStatus::Success, CUBLAS_STATUS_SUCCESS));
  STATIC_CHECK(same(CublasStatus::InvalidValue, CUBLAS_STATUS_INVALID_VALUE));
  STATIC_CHECK(same(CublasStatus::NotSupported, CUBLAS_STATUS_NOT_SUPPORTED));
  STATIC_CHECK(same(CublasAlgorithm::Default, CUBLAS_GEMM_DEFAULT));
}
