#include "onnx/ops/standard/matmul.h"

#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/import/operators.h"

namespace modelc {
namespace {

/// The common extent of two axes that are summed over, preferably as a constant.
Expr innerExtent(OpContext &op, const Value &a, size_t aAxis, const Value &b, size_t bAxis) {
  const Expr &left = a.shape()[aAxis], &right = b.shape()[bAxis];
  op.require(equal(left, right), "shapes {} and {} cannot be multiplied: {} does not match {}",
             toString(a.shape()), toString(b.shape()), left, right);
  return right.isConstant() ? right : left;
}

Value importMatMul(OpContext &op) {
  return op.convert(op.input(0).dtype(), multiplyMatrices(op, op.input(0), op.input(1)));
}

/// An integer matrix is scaled as a real one, unless the factor is whole.
Expr scaled(const Expr &x, double factor) {
  if (isFloat(x.dtype()) || cast(DType::Float64, cast(x.dtype(), factor)) == factor)
    return x * cast(x.dtype(), factor);
  return cast(x.dtype(), cast(DType::Float64, x) * factor);
}

Value importGemm(OpContext &op) {
  const Value a = op.inputOfRank(0, 2), b = op.inputOfRank(1, 2), c = op.input(2);
  const bool flipA = op.flag("transA"), flipB = op.flag("transB");
  const double alpha = op.attr("alpha", 1.0), beta = op.attr("beta", 1.0);
  const Shape shape{a.shape()[flipA], b.shape()[!flipB]};
  requireBroadcastsTo(op, c, shape);

  const Value ab = op.matMul(
      shape, {innerExtent(op, a, !flipA, b, flipB)},
      [&](const Indices &at, const Indices &k) {
        return flipA ? a({k[0], at[0]}) : a({at[0], k[0]});
      },
      [&](const Indices &at, const Indices &k) {
        return flipB ? b({at[1], k[0]}) : b({k[0], at[1]});
      });
  // As in BLAS, C is not read when beta is 0.
  const bool addsC = c.defined() && beta != 0;
  if (alpha == 1 && !addsC)
    return op.convert(a.dtype(), ab);
  return op.map(shape, [&](const Indices &at) {
    const Expr term = scaled(ab(at), alpha);
    return cast(a.dtype(), addsC ? term + scaled(widen(loadBroadcast(c, shape, at)), beta) : term);
  });
}

} // namespace

Value multiplyMatrices(OpContext &op, const Value &a, const Value &b) {
  op.require(a.rank() > 0 && b.rank() > 0, "a scalar cannot be multiplied as a matrix");
  // A vector has no axis of rows, or of columns, and neither does the result.
  const bool hasRows = a.rank() > 1, hasColumns = b.rank() > 1;
  const Shape aBatch = take(a.shape(), a.rank() - 1 - hasRows);
  const Shape bBatch = take(b.shape(), b.rank() - 1 - hasColumns);
  const Shape batch = broadcastShape(op, aBatch, bBatch);
  Shape shape = batch;
  if (hasRows)
    shape.push_back(a.shape()[aBatch.size()]);
  if (hasColumns)
    shape.push_back(b.shape().back());

  const auto left = [&](const Indices &at, const Indices &k) {
    const Indices row = take(drop(at, batch.size()), hasRows);
    return a(concat(broadcastIndices(aBatch, batch, at), row, k));
  };
  const auto right = [&](const Indices &at, const Indices &k) {
    const Indices column = drop(at, batch.size() + hasRows);
    return b(concat(broadcastIndices(bBatch, batch, at), k, column));
  };
  return op.matMul(shape, {innerExtent(op, a, a.rank() - 1, b, bBatch.size())}, left, right);
}

Operators matMulOperators() { return {{"Gemm", importGemm}, {"MatMul", importMatMul}}; }

} // namespace modelc
