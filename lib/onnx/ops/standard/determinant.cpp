// Det, by Gaussian elimination with partial pivoting, in float64.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/rows.h"
#include "onnx/ops/standard/search.h"

namespace modelc {
namespace {

/// Clears `column` below the diagonal, and multiplies the determinants by its pivot.
Builder::LoopValues eliminate(OpContext &op, const Expr &column, const Value &matrices,
                              const Value &determinants) {
  const size_t batchRank = determinants.rank();
  const Expr size = matrices.shape().back();
  const Shape columnShape = take(matrices.shape(), batchRank + 1);
  const Value magnitudes = op.map(columnShape, [&](const Indices &at) {
    return select(at.back() >= column, abs(matrices(concat(at, {column}))), -1.0);
  });
  const Value pivots = Rows(columnShape, {batchRank}).findExtreme(op, Op::Max, magnitudes, false);
  const auto pivotRow = [&](const Indices &batch) { return positionIn(pivots(batch), size); };
  const auto pivot = [&](const Indices &batch) {
    return matrices(concat(batch, {pivotRow(batch), column}));
  };

  // No full row swap is needed: the pivot's row is not used again, so the other row overwrites it.
  const auto reduced = [&](const Indices &at) {
    const Indices batch = take(at, batchRank);
    const Expr row = select(equal(at[batchRank], pivotRow(batch)), column, at[batchRank]);
    const Expr factor =
        select(equal(pivot(batch), 0), 0, matrices(concat(batch, {row, column})) / pivot(batch));
    return matrices(concat(batch, {row, at.back()})) -
           factor * matrices(concat(batch, {pivotRow(batch), at.back()}));
  };
  const auto multiplied = [&](const Indices &batch) {
    return determinants(batch) * pivot(batch) * select(equal(pivotRow(batch), column), 1.0, -1.0);
  };
  return {{op.map(matrices.shape(), reduced), op.map(determinants.shape(), multiplied)}};
}

Value importDet(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const Expr size = x.shape().back();
  op.require(equal(x.shape()[x.rank() - 2], size), "the matrices must be square");
  const Value ones = op.map(take(x.shape(), x.rank() - 2), [](const Indices &) { return 1.0; });
  const auto trip = [&](const Expr &column, const Values &states) {
    return eliminate(op, column, states[0], states[1]);
  };
  return op.convert(x.dtype(),
                    op.loop(size, {op.convert(DType::Float64, x), ones}, trip).states[1]);
}

} // namespace

Operators determinantOperators() { return {{"Det", importDet}}; }

} // namespace modelc
