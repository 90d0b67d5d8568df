// Chooses, among the ONNX nodes that are fused into a kernel, the one to name it after.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace modelc {

/// The positions in `ops`, those that likely do most of the work first: products, then reductions,
/// then pointwise work, and last what only moves or converts. Equals keep their order.
std::vector<size_t> byImportance(std::span<const std::string> ops);

/// The first of those. Two products around a Softmax are "Attention".
std::string mainOperatorOf(std::span<const std::string> ops);

} // namespace modelc
