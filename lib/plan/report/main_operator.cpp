#include "plan/report/main_operator.h"

#include <algorithm>
#include <numeric>

namespace modelc {
namespace {

/// By parts of names, so that ConvTranspose and com.microsoft.MatMulNBits need no entry.
int rankOf(std::string_view op) {
  const auto has = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return op.contains(part); });
  };
  if (has({"Conv", "MatMul", "Gemm", "Einsum", "LSTM", "GRU", "RNN", "TreeEnsemble", "SVM"}))
    return 0;
  if (has({"Attention", "Normalization", "Softmax", "Pool", "Reduce", "TopK", "Resize"}))
    return 1;
  if (has({"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Expand", "Range"}))
    return 4;
  return has({"Transpose", "Slice", "Split", "Cast", "Dequantize"}) ? 3 : 2;
}

} // namespace

std::vector<size_t> byImportance(std::span<const std::string> ops) {
  std::vector<size_t> positions(ops.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, {}, [&](size_t position) { return rankOf(ops[position]); });
  return positions;
}

std::string mainOperatorOf(std::span<const std::string> ops) {
  if (std::ranges::count(ops, "MatMul") >= 2 && std::ranges::contains(ops, "Softmax"))
    return "Attention";
  return ops.empty() ? "" : ops[byImportance(ops).front()];
}

} // namespace modelc
