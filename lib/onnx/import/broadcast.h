// NumPy's broadcasting, for extents that may be symbolic.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// The shape that both stretch to.
Shape broadcastShape(OpContext &op, const Shape &a, const Shape &b);
Shape broadcastShape(OpContext &op, const Values &values);
/// For broadcasting in one direction only. An omitted value passes.
void requireBroadcastsTo(OpContext &op, const Value &value, const Shape &shape);

/// The extents that broadcasts have combined into this one. It is 1 only if all of them are.
Exprs broadcastParts(const Expr &extent);

/// What the requirements imply about which extents get stretched. Scores [n,k] plus a mask [n,m]
/// have k or m columns, until a MatMul by values [k,d] requires k: so k is 1 only if m is.
std::vector<Requirement> limitsOnBroadcasts(const std::vector<Requirement> &requirements);

/// The indices into an operand for the point `at` of the result. They are linear in `at`.
/// The facts may show that a dynamic axis is never stretched, which keeps its loads contiguous.
Indices broadcastIndices(const Shape &operand, const Shape &result, const Indices &at,
                         const SizeFacts &facts = {});
Expr loadBroadcast(const Value &operand, const Shape &result, const Indices &at,
                   const SizeFacts &facts = {});

} // namespace modelc
