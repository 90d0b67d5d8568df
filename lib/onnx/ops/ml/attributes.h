// Reads the lists in which the operators of ai.onnx.ml keep their parameters.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// A list or tensor attribute as a list; floats are float32. Nothing if it is absent or empty.
std::optional<Tensor> listAttribute(const OpContext &op, std::string_view name);
/// The one of these that the node has.
Tensor oneListOf(const OpContext &op, const Strings &names);
/// How many numbers or strings a list has.
inline int64_t lengthOf(const Tensor &list) { return list.extents()[0]; }

/// A list of floats, which must fill these extents, as a constant.
Value floatsOfShape(const OpContext &op, std::string_view name, const Extents &extents);

/// The first input as [row, feature]. One of rank 1 is a single row.
Value featureRows(OpContext &op);
/// The same in float32, with exactly so many features.
Value floatRows(OpContext &op, int64_t features);

} // namespace modelc
