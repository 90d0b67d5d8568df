// Stream compaction, binary search and merge sort, built from primitives.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// A position that was loaded from a tensor, as an Index that is known to lie in [0, extent).
Expr positionIn(const Expr &loaded, const Expr &extent);

/// The positions in [0, length) at which a condition holds.
struct Selection {
  Selection(OpContext &op, const Expr &length, const std::function<Expr(const Expr &)> &holds);

  /// The position of the n-th of them.
  Expr operator[](const Expr &n) const { return positionIn(positions({n}), length); }
  /// How many lie before `position`, or at it.
  Expr countUpTo(const Expr &position) const { return cast(DType::Index, totals({position})); }

  Expr length;
  Value totals;
  Expr count;
  Value positions;
};

/// For each position in [0, total), the segment that it lies in. `starts` has one more entry than
/// there are segments, and rises from 0 to `total`.
Value segmentsOf(OpContext &op, const Value &starts, const Expr &total);

/// For each row of `rising` and each number in [0, count), how many entries are no greater.
Value upperBounds(OpContext &op, const Value &rising, const Expr &count);

/// Whether `a` is less than `b`, where NaN is greater than any number.
Expr sortsBefore(const Expr &a, const Expr &b);

/// Takes the indices of a row and two positions in it.
using Precedes = std::function<Expr(const Indices &, const Expr &, const Expr &)>;

/// Positions in their natural order, along the last axis of `shape`.
Value naturalOrder(OpContext &op, const Shape &shape);
/// A stable sort of the positions in each row of `order`. Each `sortedRun` of them, a power of two,
/// is in order already.
Value sortedOrder(OpContext &op, const Value &order, const Precedes &precedes,
                  int64_t sortedRun = 1);

} // namespace modelc
