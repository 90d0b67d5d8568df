#include "runtime/cuda/cublas.h"

#include "runtime/core/routines.h"
#include "runtime/core/text.h"
#include "runtime/linux/libc.h"

namespace modelc::runtime {
namespace {

CublasType cublasTypeOf(const ModelcTensor &tensor) {
  switch (tensor.type) {
  case MODELC_FLOAT16:
    return CublasType::Float16;
  case MODELC_BFLOAT16:
    return CublasType::BFloat16;
  default:
    return tensor.type == MODELC_FLOAT64 ? CublasType::Float64 : CublasType::Float32;
  }
}

/// A tensor as a batch of row-major matrices.
struct Matrices {
  /// A vector is one row, or else one column.
  Matrices(const ModelcTensor &tensor, bool vectorIsRow)
      : tensor(tensor), batchRank(max<int64_t>(static_cast<int64_t>(tensor.rank) - 2, 0)),
        rows(tensor.rank > 1 ? tensor.shape[batchRank]
             : vectorIsRow   ? 1
                             : tensor.shape[0]),
        columns(tensor.rank > 1 || vectorIsRow ? tensor.shape[tensor.rank - 1] : 1) {}

  /// Batch axes are counted from the innermost.
  int64_t batchExtent(int64_t axis) const {
    return axis < batchRank ? tensor.shape[batchRank - 1 - axis] : 1;
  }

  /// In elements; 0 where the tensor is broadcast.
  int64_t batchStride(int64_t axis) const {
    int64_t stride = batchExtent(axis) == 1 ? 0 : rows * columns;
    for (int64_t inner = 0; inner < axis; ++inner)
      stride *= batchExtent(inner);
    return stride;
  }

  const ModelcTensor &tensor;
  int64_t batchRank, rows, columns;
};

void *elementAt(const ModelcTensor &tensor, int64_t offset) {
  const int bytes = tensor.type == MODELC_FLOAT64 ? 8 : tensor.type == MODELC_FLOAT32 ? 4 : 2;
  return static_cast<char *>(tensor.data) + (offset * bytes);
}

/// How the batches of a product go to cuBLAS: one call takes the inner axes, for as long as both
/// operands advance evenly along them, and is repeated for the outer ones.
struct Batching {
  Batching(const Matrices &lhs, const Matrices &rhs)
      : lhs(lhs), rhs(rhs), rank(max(lhs.batchRank, rhs.batchRank)) {
    for (; innerAxes < rank; count *= extent(innerAxes++)) {
      if (count == 1) {
        lhsStride = lhs.batchStride(innerAxes);
        rhsStride = rhs.batchStride(innerAxes);
      } else if (extent(innerAxes) != 1 && (lhs.batchStride(innerAxes) != count * lhsStride ||
                                            rhs.batchStride(innerAxes) != count * rhsStride)) {
        break;
      }
    }
    for (int64_t axis = innerAxes; axis < rank; ++axis)
      calls *= extent(axis);
  }

  int64_t extent(int64_t axis) const {
    return lhs.batchExtent(axis) == 1 ? rhs.batchExtent(axis) : lhs.batchExtent(axis);
  }

  void *startOf(const Matrices &operand, int64_t call) const {
    int64_t offset = 0;
    for (int64_t axis = innerAxes; axis < rank; call /= extent(axis++))
      offset += call % extent(axis) * operand.batchStride(axis);
    return elementAt(operand.tensor, offset);
  }

  const Matrices &lhs, &rhs;
  int64_t rank, innerAxes = 0, count = 1, calls = 1, lhsStride = 0, rhsStride = 0;
};

class Cublas : public HeapAllocated {
public:
  ~Cublas() {
    if (handle)
      cublasDestroy_v2(handle);
  }

  const char *open() {
    // It is never closed: its own teardown is only safe when the process exits.
    void *library = libc::dlopen("libcublas.so.13", libc::rtldNow);
    if (!library)
      library = libc::dlopen("libcublas.so.12", libc::rtldNow);
    if (!library)
      return "the model was compiled with --backend cublas, but neither libcublas.so.13 nor "
             "libcublas.so.12 can be loaded; install cuBLAS, or add its folder to LD_LIBRARY_PATH";
#define MODELC_FIND_IN_CUBLAS(name, ...)                                                           \
  name = reinterpret_cast<decltype(name)>(libc::dlsym(library, #name));                            \
  if (!(name))                                                                                     \
    return "cuBLAS lacks " #name;
    MODELC_CUBLAS_FUNCTIONS(MODELC_FIND_IN_CUBLAS)
#undef MODELC_FIND_IN_CUBLAS
    return cublasCreate_v2(&handle) == CublasStatus::Success ? nullptr
                                                             : "cuBLAS cannot start on this GPU";
  }

  const char *multiply(const CublasProduct &product, const ModelcArguments &arguments) {
    const Matrices lhs(arguments.inputs[0], true), rhs(arguments.inputs[1], false);
    Batching batching(lhs, rhs);
    int64_t rows = product.transposesLhs ? lhs.columns : lhs.rows;
    const int64_t kExtent = product.transposesLhs ? lhs.rows : lhs.columns;
    const int64_t columns = product.transposesRhs ? rhs.rows : rhs.columns;
    const int64_t resultsPerCall = batching.count * rows * columns;
    if (resultsPerCall == 0)
      return nullptr;
    // Batches that share their weights are one taller matrix.
    if (batching.rhsStride == 0) {
      rows *= batching.count;
      batching.count = 1;
    }
    if (max(max(rows, columns), max(kExtent, batching.count)) > INT32_MAX)
      return "a matrix is too large for cuBLAS";

    const auto operation = [](bool transposes) {
      return transposes ? CublasOperation::Transposed : CublasOperation::Plain;
    };
    constexpr float singles[] = {0, 1};
    constexpr double doubles[] = {0, 1};
    const auto scalar = [&](int value) -> const void * {
      return product.compute == CublasCompute::Float64 ? static_cast<const void *>(doubles + value)
                                                       : singles + value;
    };
    const ModelcTensor &result = arguments.outputs[0];
    CublasStatus status =
        cublasSetStream_v2(handle, static_cast<CUstream_st *>(arguments.cuda_stream));
    // cuBLAS is column-major, so it is asked for the transpose: the right operand times the left.
    for (int64_t call = 0; call < batching.calls && status == CublasStatus::Success; ++call)
      status = cublasGemmStridedBatchedEx(
          handle, operation(product.transposesRhs), operation(product.transposesLhs), columns, rows,
          kExtent, scalar(1), batching.startOf(rhs, call), cublasTypeOf(rhs.tensor),
          max<int64_t>(rhs.columns, 1), batching.rhsStride, batching.startOf(lhs, call),
          cublasTypeOf(lhs.tensor), max<int64_t>(lhs.columns, 1), batching.lhsStride, scalar(0),
          elementAt(result, call * resultsPerCall), cublasTypeOf(result), columns, rows * columns,
          batching.count, product.compute, CublasAlgorithm::Default);
    if (status == CublasStatus::Success)
      return nullptr;
    message = Text().append("cuBLAS failed with status {}", static_cast<int>(status));
    return message.get();
  }

private:
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define MODELC_DECLARE_CUBLAS(name, parameters, arguments) CublasStatus(*name) parameters = nullptr;
  MODELC_CUBLAS_FUNCTIONS(MODELC_DECLARE_CUBLAS)
#undef MODELC_DECLARE_CUBLAS
  // NOLINTEND(bugprone-macro-parentheses)
  CublasHandle handle = nullptr;
  Text message;
};

const char *createCublas(const void * /*data*/, size_t /*bytes*/, void **state) {
  auto *cublas = new Cublas;
  const char *problem = cublas ? cublas->open() : "out of memory";
  if (problem)
    delete cublas;
  else
    *state = cublas;
  return problem;
}

const char *runCublas(void *state, const ModelcArguments *arguments) {
  const void *data = static_cast<const CallArguments *>(arguments)->data;
  return static_cast<Cublas *>(state)->multiply(*static_cast<const CublasProduct *>(data),
                                                *arguments);
}

} // namespace

extern "C" const ModelcRoutine modelcCublas{
    createCublas, runCublas, [](void *state) { delete static_cast<Cublas *>(state); }};

} // namespace modelc::runtime
