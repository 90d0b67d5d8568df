// Selects and sorts within rows by comparing integer keys. Nearly all the work is counting, which
// takes whole vectors and has no branch.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// An int32 or int64 that sorts like `x`. NaN is greater than any number, and the zeros are equal.
/// No float has the lowest key.
Expr sortKey(const Expr &x);
inline Expr lowestKey(DType type) { return constant(type, lowestValue(type)); }

/// Lists the positions in each row whose keys pass a test, and then those that pass another, and so
/// on. Rows lie along the last axis.
class Compaction {
public:
  /// Takes the test's number, the indices of a row and a key. No key may pass two tests.
  using Test = std::function<Expr(const Expr &, const Indices &, const Expr &)>;

  /// Rows are lengthened with the lowest key, so positions beyond them may end a test's list.
  Compaction(OpContext &op, const Value &keys, int64_t tests, Test passes);

  /// The length of a row's list.
  Expr count(const Indices &row) const;
  /// The first `length` entries of each list. Those beyond its end have no meaning.
  Value positions(const Expr &length) const;

private:
  Expr passesAt(const Indices &row, const Expr &segment, const Expr &within) const;

  OpContext &op;
  Value keys;
  Test passes;
  Shape rows;
  /// A segment is one test of one block of a row.
  Expr blocks, segments;
  /// How many pass in each segment and those before it.
  Value totals;
};

/// The positions of the `count` greatest keys in each row, from the greatest down. Of equal keys
/// the first comes first.
Value greatestFirst(OpContext &op, const Value &keys, const Expr &count);

} // namespace modelc
