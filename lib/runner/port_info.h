// Describes the ports of a compiled model, that is its inputs and outputs: their names, types and
// axes.
#pragma once

#include "ir/tensor/string_tensor.h"
#include "plan/report/formula_value.h"

namespace modelc {

struct AxisInfo {
  /// "3", "batch", "2*length".
  std::string text;
  bool isDynamic = false;
  int64_t min = 0;
  int64_t max = 0;
};

/// An input or output of a compiled model.
struct PortInfo {
  std::string name;
  DType dtype;
  std::vector<AxisInfo> axes;
  /// Whether the data decides its shape, so that the context owns it.
  bool isOwned = false;
  /// Whether it is the bytes of strings, along its last axis.
  bool isString = false;
};

/// "float32[batch,3]", "string[batch]".
std::string typeName(const PortInfo &port);

/// Pads strings to the least width that the port takes. A usage error if only one of the two is of
/// strings, unless the tensor has the bytes as the port does.
Tensor fittedTo(const PortInfo &input, const Tensor &tensor);

std::vector<std::string> namesOf(std::span<const PortInfo> ports);

bool hasDimension(std::span<const PortInfo> ports, const std::string &name);

/// The values that these input tensors give the dynamic dimensions.
DimensionValues dimensionsOf(std::span<const PortInfo> inputs, std::span<const Tensor> tensors);

} // namespace modelc
