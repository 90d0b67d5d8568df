// The routine behind --backend cublas, and the part of the cuBLAS API that it uses. A test compares
// these declarations with cublas_api.h.
#pragma once

#include <stdint.h>

struct cublasContext; // NOLINT(readability-identifier-naming)
struct CUstream_st;   // NOLINT(readability-identifier-naming)

namespace modelc::runtime {

enum class CublasCompute : int {
  Float32 = 68,
  Float64 = 70,
  Float32ByFloat16 = 74,
  Float32ByBFloat16 = 75,
  Float32ByTf32 = 77
};
enum class CublasType : int { Float32 = 0, Float64 = 1, Float16 = 2, BFloat16 = 14 };
enum class CublasOperation : int { Plain = 0, Transposed = 1 };
enum class CublasStatus : int {
  Success = 0,
  NotInitialized = 1,
  InvalidValue = 7,
  ArchitectureMismatch = 8,
  ExecutionFailed = 13,
  NotSupported = 15
};
enum class CublasAlgorithm : int { Default = -1 };
using CublasHandle = cublasContext *;

// clang-format off
/// X(name, parameters, arguments). Each returns a CublasStatus.
#define MODELC_CUBLAS_FUNCTIONS(X)                                                                 \
  X(cublasCreate_v2, (runtime::CublasHandle *handle), (handle))                                    \
  X(cublasDestroy_v2, (runtime::CublasHandle handle), (handle))                                    \
  X(cublasSetStream_v2, (runtime::CublasHandle handle, CUstream_st *stream), (handle, stream))     \
  X(cublasGemmStridedBatchedEx,                                                                    \
    (runtime::CublasHandle handle, runtime::CublasOperation opA, runtime::CublasOperation opB,     \
     int m, int n, int k, const void *alpha,                                                       \
     const void *a, runtime::CublasType typeA, int lda, long long strideA,                         \
     const void *b, runtime::CublasType typeB, int ldb, long long strideB, const void *beta,       \
     void *c, runtime::CublasType typeC, int ldc, long long strideC,                               \
     int batches, runtime::CublasCompute compute, runtime::CublasAlgorithm algorithm),             \
    (handle, opA, opB, m, n, k, alpha, a, typeA, lda, strideA, b, typeB, ldb, strideB, beta,       \
     c, typeC, ldc, strideC, batches, compute, algorithm))
// clang-format on

/// The routine multiplies its two inputs as ONNX's MatMul does. Half types give float32.
inline constexpr const char *cublasRoutineName = "modelcCublas";

/// Its data.
struct CublasProduct {
  int32_t transposesLhs;
  int32_t transposesRhs;
  CublasCompute compute;
};

} // namespace modelc::runtime
