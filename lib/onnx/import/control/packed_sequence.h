// Operations on sequences that exist at run time. Each edit copies the sequence.
// Positions are expressions of symbols, and the caller has checked that they are in range.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// The slices of `data` along its first axis.
PackedSequence slicesOf(const Value &data);
/// There must be at least one element.
PackedSequence packed(OpContext &op, const Values &elements);
/// The same sequence in the form that can hold elements of any shape.
PackedSequence asRagged(OpContext &op, const PackedSequence &sequence);

/// Cuts `x` along an axis into `count` parts. The caller checks that their sizes make up the axis.
PackedSequence cutAlong(OpContext &op, const Value &x, size_t axis, const Expr &count,
                        const std::function<Expr(const Expr &)> &sizeOfPart);

Value elementOf(OpContext &op, const PackedSequence &sequence, const Expr &position);
PackedSequence withElement(OpContext &op, const PackedSequence &sequence, const Expr &position,
                           const Value &x);
PackedSequence withoutElement(OpContext &op, const PackedSequence &sequence, const Expr &position);

/// These check that the elements fit together. The sequence must not be empty.
Value concatenate(OpContext &op, const PackedSequence &sequence, int64_t givenAxis);
Value stack(OpContext &op, const PackedSequence &sequence, int64_t givenAxis);

/// The extents that two shapes of one rank have in common; the others are undefined.
Shape commonShape(Shape a, const Shape &b);

} // namespace modelc
