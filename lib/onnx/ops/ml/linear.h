// The products of features and weights that linear models and support vector machines share.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// A list of floats as [count, feature].
Value rowsOfAttribute(OpContext &op, std::string_view name, int64_t count);
/// The product of each row of the input with each of those, as [row, count].
Value productsWithRows(OpContext &op, std::string_view name, int64_t count);

} // namespace modelc
