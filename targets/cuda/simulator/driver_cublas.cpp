// The stand-in for cuBLAS, with the argument rules of its documentation.
#include "cuda/simulator/driver.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace modelc::cuda::simulation {
namespace {

using runtime::CublasCompute;
using runtime::CublasHandle;
using runtime::CublasOperation;
using runtime::CublasStatus;
using runtime::CublasType;

int bytesOf(CublasType type) {
  return type == CublasType::Float64 ? 8 : type == CublasType::Float32 ? 4 : 2;
}

template <class T> T read(const void *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// The rows of the documented table that have float32 or float64 results.
bool isSupported(CublasCompute compute, CublasType operands, CublasType results) {
  if (compute == CublasCompute::Float64)
    return operands == CublasType::Float64 && results == CublasType::Float64;
  if (compute == CublasCompute::Float32 &&
      (operands == CublasType::Float16 || operands == CublasType::BFloat16))
    return results == CublasType::Float32;
  using enum CublasCompute;
  return (compute == Float32 || compute == Float32ByFloat16 || compute == Float32ByBFloat16 ||
          compute == Float32ByTf32) &&
         operands == CublasType::Float32 && results == CublasType::Float32;
}

double operandAt(const std::byte *address, CublasType type, CublasCompute compute) {
  if (type == CublasType::Float64)
    return read<double>(address);
  if (type == CublasType::Float16)
    return widenFloat16(read<unsigned short>(address));
  if (type == CublasType::BFloat16)
    return floatFromBits(read<unsigned short>(address) * 0x10000U);
  const auto x = read<float>(address);
  switch (compute) {
  case CublasCompute::Float32ByFloat16:
    return widenFloat16(narrowToFloat16(x));
  case CublasCompute::Float32ByBFloat16:
    return floatFromBits(narrowToBFloat16(x) * 0x10000U);
  case CublasCompute::Float32ByTf32:
    return floatFromBits(roundBitsToTf32(bitsOfFloat(x)));
  default:
    return x;
  }
}

/// A batch of column-major matrices, as they are stored.
struct Stored {
  CublasType type;
  long long rows, columns, leading, stride;
  std::byte *data = nullptr;

  long long byteCount(int batches) const {
    return rows * columns == 0
               ? 0
               : (((batches - 1) * stride) + ((columns - 1) * leading) + rows) * bytesOf(type);
  }
  std::byte *at(long long batch, long long row, long long column) const {
    return data + (((batch * stride) + (column * leading) + row) * bytesOf(type));
  }

  /// One matrix, or its transpose, row by row.
  std::vector<double> unpacked(int batch, bool transposes, CublasCompute compute) const {
    std::vector<double> elements(rows * columns);
    for (long long column = 0; column < columns; ++column)
      for (long long row = 0; row < rows; ++row)
        elements[transposes ? (column * rows) + row : (row * columns) + column] =
            operandAt(at(batch, row, column), type, compute);
    return elements;
  }
};

struct Product {
  Stored a, b, c;
  bool transposesA, transposesB;
  int kExtent, batches;
  double alpha, beta;
  CublasCompute compute;

  void operator()() const {
    for (int batch = 0; batch < batches; ++batch) {
      const std::vector<double> rows = a.unpacked(batch, transposesA, compute);
      const std::vector<double> columns = b.unpacked(batch, !transposesB, compute);
      for (long long row = 0; row < c.rows; ++row)
        for (long long column = 0; column < c.columns; ++column)
          store(c.at(batch, row, column),
                std::transform_reduce(rows.data() + (row * kExtent),
                                      rows.data() + ((row + 1) * kExtent),
                                      columns.data() + (column * kExtent), 0.0));
    }
  }

  void store(std::byte *address, double sum) const {
    const double value =
        (alpha * sum) + (beta == 0 ? 0 : beta * operandAt(address, c.type, CublasCompute::Float32));
    const auto single = static_cast<float>(value);
    std::memcpy(address,
                c.type == CublasType::Float64 ? static_cast<const void *>(&value) : &single,
                bytesOf(c.type));
  }
};

} // namespace

CublasStatus Driver::cublasCreate_v2(CublasHandle *handle) {
  Context &context = currentContext();
  context.cublasStreams[output(handle) = newHandle<CublasHandle>()] = nullptr;
  ++counts.allocations;
  ++counts.unfreedAllocations;
  return CublasStatus::Success;
}

CublasStatus Driver::cublasDestroy_v2(CublasHandle handle) {
  Context &context = currentContext();
  if (context.cublasStreams.erase(handle) == 0)
    return CublasStatus::NotInitialized;
  context.finish();
  --counts.unfreedAllocations;
  return CublasStatus::Success;
}

CublasStatus Driver::cublasSetStream_v2(CublasHandle handle, StreamHandle stream) {
  Context &context = currentContext();
  if (!context.cublasStreams.contains(handle))
    return CublasStatus::NotInitialized;
  context.cublasStreams[handle] = stream;
  return CublasStatus::Success;
}

CublasStatus Driver::cublasGemmStridedBatchedEx(
    CublasHandle handle, CublasOperation opA, CublasOperation opB, int m, int n, int k,
    const void *alpha, const void *a, CublasType typeA, int lda, long long strideA, const void *b,
    CublasType typeB, int ldb, long long strideB, const void *beta, void *c, CublasType typeC,
    int ldc, long long strideC, int batches, CublasCompute compute,
    runtime::CublasAlgorithm algorithm) {
  Context &context = currentContext();
  if (!context.cublasStreams.contains(handle))
    return CublasStatus::NotInitialized;
  const auto isKnown = [](CublasOperation op) {
    return op == CublasOperation::Plain || op == CublasOperation::Transposed;
  };
  const auto isOnHost = [](const void *scalar) {
    return scalar && !DeviceMemory::isDeviceAddress(reinterpret_cast<DeviceAddress>(scalar));
  };
  const bool flipsA = opA == CublasOperation::Transposed,
             flipsB = opB == CublasOperation::Transposed;
  Product product{{typeA, flipsA ? k : m, flipsA ? m : k, lda, strideA},
                  {typeB, flipsB ? n : k, flipsB ? k : n, ldb, strideB},
                  {typeC, m, n, ldc, strideC},
                  flipsA,
                  flipsB,
                  k,
                  batches,
                  0,
                  0,
                  compute};
  const auto operands = {std::pair(&product.a, a), std::pair(&product.b, b),
                         std::pair<Stored *, const void *>(&product.c, c)};
  const bool isValid = std::ranges::all_of(operands, [](const auto &operand) {
    return operand.first->leading >= std::max(operand.first->rows, 1LL) &&
           reinterpret_cast<DeviceAddress>(operand.second) % bytesOf(operand.first->type) == 0;
  });
  if (!isValid || std::min({m, n, k, batches}) < 0 || !isKnown(opA) || !isKnown(opB) ||
      !isOnHost(alpha) || !isOnHost(beta))
    return CublasStatus::InvalidValue;
  if (typeA != typeB || !isSupported(compute, typeA, typeC) ||
      algorithm != runtime::CublasAlgorithm::Default)
    return CublasStatus::NotSupported;
  if (typeA == CublasType::BFloat16 && architecture.number < 80)
    return CublasStatus::ArchitectureMismatch;
  if (m == 0 || n == 0 || batches == 0)
    return CublasStatus::Success;

  // The documentation leaves these two undefined, so they are refused.
  require(batches == 1 || strideC * bytesOf(typeC) >= product.c.byteCount(1),
          "the results overlap");
  for (const auto &[stored, address] : operands)
    if (const long long bytes = stored->byteCount(batches); bytes != 0)
      stored->data = context.locate("matrix", reinterpret_cast<DeviceAddress>(address), bytes);
  product.alpha = compute == CublasCompute::Float64 ? read<double>(alpha) : read<float>(alpha);
  product.beta = compute == CublasCompute::Float64 ? read<double>(beta) : read<float>(beta);
  context.submit(context.cublasStreams[handle], product);
  return CublasStatus::Success;
}

} // namespace modelc::cuda::simulation
