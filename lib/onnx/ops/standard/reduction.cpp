#include "onnx/import/operators.h"
#include "onnx/ops/standard/rows.h"

#include <limits>

namespace modelc {
namespace {

Rows reducedRows(const OpContext &op) {
  const Value x = op.input(0);
  const Ints axes = op.constantsFrom("axes", 1).value_or(Ints{});
  const bool reducesAll = axes.empty() && !op.flag("noop_with_empty_axes");
  return {x.shape(), reducesAll ? axisRange(0, x.rank()) : toAxes(axes, x.rank()),
          op.flag("keepdims", true)};
}

Expr itself(const Expr &x) { return x; }
Expr square(const Expr &x) { return x * x; }
/// Converts to a float, for the functions that are not defined on integers.
Expr asReal(const Expr &x) { return isFloat(x.dtype()) ? widen(x) : cast(DType::Float64, x); }

template <Op combiner, Expr (*term)(const Expr &) = itself> Value importReduce(OpContext &op) {
  const Value x = op.input(0);
  const DType type = x.dtype() == DType::Bool ? DType::UInt8 : arithmeticType(x.dtype());
  const auto element = [&](const Indices &at) { return term(cast(type, x(at))); };
  return op.convert(x.dtype(), reducedRows(op).reduce(op, combiner, element));
}

/// finish(Σ term(x)).
template <Expr (*term)(const Expr &), Expr (*finish)(const Expr &)>
Value importFunctionOfSum(OpContext &op) {
  const Value x = op.input(0);
  const Value sums =
      reducedRows(op).reduce(op, Op::Add, [&](const Indices &at) { return term(asReal(x(at))); });
  return op.map(sums.shape(), [&](const Indices &at) { return cast(x.dtype(), finish(sums(at))); });
}

Value importReduceMean(OpContext &op) {
  const Value x = op.input(0);
  const Rows rows = reducedRows(op);
  const Value sums = rows.reduce(op, Op::Add, [&](const Indices &at) { return widen(x(at)); });
  return op.map(sums.shape(),
                [&](const Indices &at) { return cast(x.dtype(), rows.mean(sums, at)); });
}

Value importReduceLogSumExp(OpContext &op) {
  const Value x = op.input(0);
  const Rows rows = reducedRows(op);
  const Value peaks = rows.reduce(op, Op::Max, [&](const Indices &at) { return asReal(x(at)); });
  // Subtracting the peak avoids overflow, but an infinite one would make NaN.
  const auto shift = [&](const Indices &row) {
    return select(abs(peaks(row)) < std::numeric_limits<double>::infinity(), peaks(row), 0);
  };
  const Value sums = rows.reduce(
      op, Op::Add, [&](const Indices &at) { return exp(asReal(x(at)) - shift(rows.rowOf(at))); });
  return op.map(sums.shape(),
                [&](const Indices &row) { return cast(x.dtype(), log(sums(row)) + shift(row)); });
}

template <Op extreme> Value importArgExtreme(OpContext &op) {
  const Value x = op.input(0);
  const Rows rows(x.shape(), {toAxis(op.attr("axis", 0), x.rank())}, op.flag("keepdims", true));
  op.require((rows.length() > 0) | equal(product(rows.outerShape()), 0), "the axis is empty");
  return rows.findExtreme(op, extreme, x, op.flag("select_last_index"));
}

template <Op combiner> Value importCumulative(OpContext &op) {
  const Value x = op.input(0);
  const size_t axis = toAxis(op.constantScalar(1), x.rank());
  const Rows rows(x.shape(), {axis});
  const int64_t gap = op.flag("exclusive");
  const auto oriented = [&](const Expr &position) {
    return op.flag("reverse") ? rows.length() - 1 - position : position;
  };
  const Value totals = op.scan(concat(rows.outerShape(), {rows.length()}), [&](const Indices &at) {
    const Expr term = widen(x(rows.element(take(at, x.rank() - 1), {oriented(at.back() - gap)})));
    return Accumulator::of(combiner, guarded(at.back() >= gap, term, combiner == Op::Mul ? 1 : 0));
  });
  return op.map(x.shape(), [&](const Indices &at) {
    return cast(x.dtype(), totals(concat(rows.rowOf(at), {oriented(at[axis])})));
  });
}

} // namespace

Operators reductionOperators() {
  return {
      {"ArgMax", importArgExtreme<Op::Max>},
      {"ArgMin", importArgExtreme<Op::Min>},
      {"CumProd", importCumulative<Op::Mul>, {1}},
      {"CumSum", importCumulative<Op::Add>, {1}},
      {"ReduceL1", importReduce<Op::Add, abs>, {1}},
      {"ReduceL2", importFunctionOfSum<square, sqrt>, {1}},
      {"ReduceLogSum", importFunctionOfSum<itself, log>, {1}},
      {"ReduceLogSumExp", importReduceLogSumExp, {1}},
      {"ReduceMax", importReduce<Op::Max>, {1}},
      {"ReduceMean", importReduceMean, {1}},
      {"ReduceMin", importReduce<Op::Min>, {1}},
      {"ReduceProd", importReduce<Op::Mul>, {1}},
      {"ReduceSum", importReduce<Op::Add>, {1}},
      {"ReduceSumSquare", importReduce<Op::Add, square>, {1}},
  };
}

} // namespace modelc
