// Operators that scale each element by statistics of its row. Each is a few Reduces and one Map
// over the same rows, which fuses into a single kernel.
#include "ir/tensor/onnx_types.h"
#include "onnx/import/broadcast.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/rows.h"

#include <algorithm>

namespace modelc {
namespace {

Rows softmaxRows(const OpContext &op) {
  const Value x = op.input(0);
  if (op.opset() < 13)
    return {x.shape(), axisRange(toAxis(op.attr("axis", 1), x.rank()), x.rank())};
  return {x.shape(), {toAxis(op.attr("axis", -1), x.rank())}};
}

template <bool isLogarithmic> Value importSoftmax(OpContext &op) {
  const Value x = op.input(0);
  const Rows rows = softmaxRows(op);
  const Value peaks = rows.reduce(op, Op::Max, [&](const Indices &at) { return widen(x(at)); });
  const auto shifted = [&](const Indices &at) { return widen(x(at)) - peaks(rows.rowOf(at)); };
  const Value sums = rows.reduce(op, Op::Add, [&](const Indices &at) { return exp(shifted(at)); });
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr sum = sums(rows.rowOf(at));
    return cast(x.dtype(), isLogarithmic ? shifted(at) - log(sum) : exp(shifted(at)) * (1 / sum));
  });
}

Value importHardmax(OpContext &op) {
  const Value x = op.input(0);
  const Rows rows = softmaxRows(op);
  const Value places = rows.findExtreme(op, Op::Max, x, false);
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr place = cast(DType::Int64, flatten(rows.placeOf(at), rows.innerShape()));
    return cast(x.dtype(), equal(places(rows.rowOf(at)), place));
  });
}

/// The mean and variance of each row, in two passes: E[x²] - E[x]² would cancel to noise.
class Moments {
public:
  Moments(Builder &builder, Rows rows, Value x) : rows(std::move(rows)), x(std::move(x)) {
    sums = this->rows.reduce(builder, Op::Add, [&](const Indices &at) { return element(at); });
    squares = this->rows.reduce(builder, Op::Add,
                                [&](const Indices &at) { return centered(at) * centered(at); });
  }

  Expr mean(const Indices &row) const { return rows.mean(sums, row); }
  Expr variance(const Indices &row) const { return rows.mean(squares, row); }
  Expr inverseDeviation(const Indices &row, double epsilon) const {
    return 1 / sqrt(variance(row) + epsilon);
  }
  Expr centered(const Indices &at) const { return element(at) - mean(rows.rowOf(at)); }
  Expr normalized(const Indices &at, double epsilon) const {
    return centered(at) * inverseDeviation(rows.rowOf(at), epsilon);
  }

private:
  Expr element(const Indices &at) const { return widen(x(at)); }

  Rows rows;
  Value x, sums, squares;
};

/// The rows that run from the attribute `axis` to the last axis.
Rows trailingRows(const OpContext &op) {
  const Value x = op.input(0);
  return {x.shape(), axisRange(toAxis(op.attr("axis", -1), x.rank()), x.rank())};
}

double epsilonOf(const OpContext &op) { return op.attr("epsilon", 1e-5); }

/// One number for each of the trailing rows, as an output that keeps their axes.
Value rowStatistic(OpContext &op, const Rows &rows, const Builder::Element &ofRow) {
  const DType type = toDType(op.attr("stash_type", toOnnxType(DType::Float32)));
  Shape shape = rows.outerShape();
  shape.resize(op.input(0).rank(), 1);
  return op.map(shape, [&](const Indices &at) { return cast(type, ofRow(rows.rowOf(at))); });
}

/// Scales by input 1 and shifts by input 2, if there is one, and converts to their type.
Value scaledRows(OpContext &op, const Builder::Element &normalized) {
  const Value scale = op.input(1), bias = op.input(2);
  const Shape shape = op.input(0).shape();
  requireBroadcastsTo(op, scale, shape);
  requireBroadcastsTo(op, bias, shape);
  return op.map(shape, [&](const Indices &at) {
    const Expr unit = normalized(at);
    const auto element = [&](const Value &x) {
      return cast(unit.dtype(), loadBroadcast(x, shape, at, op.facts()));
    };
    const Expr scaled = unit * element(scale);
    return cast(scale.dtype(), bias.defined() ? scaled + element(bias) : scaled);
  });
}

Values importLayerNormalization(OpContext &op) {
  const Rows rows = trailingRows(op);
  const Moments moments(op, rows, op.input(0));
  const double epsilon = epsilonOf(op);
  return {scaledRows(op, [&](const Indices &at) { return moments.normalized(at, epsilon); }),
          rowStatistic(op, rows, [&](const Indices &row) { return moments.mean(row); }),
          rowStatistic(op, rows,
                       [&](const Indices &row) { return moments.inverseDeviation(row, epsilon); })};
}

/// Only ONNX Runtime's form of the operator has the second result.
Values importRMSNormalization(OpContext &op) {
  const Value x = op.input(0);
  const Rows rows = trailingRows(op);
  const Value squares =
      rows.reduce(op, Op::Add, [&](const Indices &at) { return widen(x(at)) * widen(x(at)); });
  const auto factor = [&](const Indices &row) {
    return 1 / sqrt(rows.mean(squares, row) + epsilonOf(op));
  };
  return {scaledRows(op, [&](const Indices &at) { return widen(x(at)) * factor(rows.rowOf(at)); }),
          op.wantsOutput(1) ? rowStatistic(op, rows, factor) : Value()};
}

/// Scales and shifts by inputs 1 and 2, which have `shape`, and returns to the type of input 0.
Expr affine(OpContext &op, const Expr &x, const Shape &shape, const Indices &at) {
  const Value scale = op.inputOfShape(1, shape, "scale"), bias = op.inputOfShape(2, shape, "bias");
  return cast(op.input(0).dtype(), x * cast(x.dtype(), scale(at)) + cast(x.dtype(), bias(at)));
}

Value importInstanceNormalization(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const Moments moments(op, Rows(x.shape(), axisRange(2, x.rank())), x);
  return op.map(x.shape(), [&](const Indices &at) {
    return affine(op, moments.normalized(at, epsilonOf(op)), {x.shape()[1]}, {at[1]});
  });
}

Value importGroupNormalization(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const Expr groups = op.attr<int64_t>("num_groups"), channels = x.shape()[1];
  op.require((groups > 0) & equal(channels % groups, 0), "{} groups do not divide {} channels",
             groups, channels);
  const Shape shape = concat({x.shape()[0], groups, channels / groups}, drop(x.shape(), 2));
  const Moments moments(op, Rows(shape, axisRange(2, shape.size())), op.reshape(x, shape));
  const Value y = op.map(shape, [&](const Indices &at) {
    const Expr unit = moments.normalized(at, epsilonOf(op));
    return op.opset() < 21 ? affine(op, unit, {groups}, {at[1]})
                           : affine(op, unit, {channels}, {at[1] * shape[2] + at[2]});
  });
  return op.reshape(y, x.shape());
}

/// Before opset 14, only the outputs that a node lists say that it is training.
bool isTraining(const OpContext &op) {
  if (op.opset() >= 14)
    return op.flag("training_mode");
  return !op.flag("is_test") && std::ranges::any_of(axisRange(1, op.outputCount()),
                                                    [&](size_t i) { return op.wantsOutput(i); });
}

Values importBatchNormalization(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 1);
  // With spatial = 0, each position of a sample has its own statistics. A vector is one channel.
  const Axes own =
      axisRange(1, op.flag("spatial", true) ? std::min<size_t>(x.rank(), 2) : x.rank());
  const auto parameter = [&](const Exprs &list, const Expr &ofVector) {
    return own.empty() ? Exprs{ofVector} : only(list, own);
  };
  const Shape shape = parameter(x.shape(), 1);
  const Value mean = op.inputOfShape(3, shape, "mean");
  const Value variance = op.inputOfShape(4, shape, "variance");
  const DType type = arithmeticType(x.dtype());

  if (!isTraining(op))
    return {op.map(x.shape(), [&](const Indices &at) {
      const Indices channel = parameter(at, 0);
      const Expr factor = 1 / sqrt(cast(type, variance(channel)) + epsilonOf(op));
      return affine(op, (widen(x(at)) - cast(type, mean(channel))) * factor, shape, channel);
    })};

  Axes others = axisRange(1 + own.size(), x.rank());
  others.push_back(0);
  const Moments moments(op, Rows(x.shape(), others), x);
  const double momentum = op.attr("momentum", 0.9);
  const auto running = [&](const Value &old, Expr (Moments::*current)(const Indices &) const) {
    return op.map(shape, [&](const Indices &at) {
      const Expr now = (moments.*current)(take(at, own.size()));
      return cast(old.dtype(), cast(type, old(at)) * momentum + now * (1 - momentum));
    });
  };
  const Value y = op.map(x.shape(), [&](const Indices &at) {
    return affine(op, moments.normalized(at, epsilonOf(op)), shape, parameter(at, 0));
  });
  const auto saved = [&](const Builder::Element &ofRow) {
    return op.map(shape,
                  [&](const Indices &at) { return cast(x.dtype(), ofRow(take(at, own.size()))); });
  };
  // ONNX calls the last one a variance, but runtimes save the inverse deviation there.
  return {y, running(mean, &Moments::mean), running(variance, &Moments::variance),
          saved([&](const Indices &row) { return moments.mean(row); }),
          saved([&](const Indices &row) { return moments.inverseDeviation(row, epsilonOf(op)); })};
}

Value importMeanVarianceNormalization(OpContext &op) {
  constexpr double epsilon = 1e-9; // Fixed by the operator's definition.
  const Value x = op.input(0);
  const Rows rows(x.shape(), toAxes(op.findAttr<Ints>("axes").value_or(Ints{0, 2, 3}), x.rank()));
  const Moments moments(op, rows, x);
  return op.map(x.shape(), [&](const Indices &at) {
    return cast(x.dtype(),
                moments.centered(at) / (sqrt(moments.variance(rows.rowOf(at))) + epsilon));
  });
}

Value importLpNormalization(OpContext &op) {
  const Value x = op.input(0);
  const int64_t p = op.attr("p", 2);
  op.require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  const Rows rows(x.shape(), {toAxis(op.attr("axis", -1), x.rank())});
  const Value sums = rows.reduce(op, Op::Add, [&](const Indices &at) {
    return p == 1 ? abs(widen(x(at))) : widen(x(at)) * widen(x(at));
  });
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr sum = sums(rows.rowOf(at)), norm = p == 1 ? sum : sqrt(sum);
    return cast(x.dtype(), select(equal(norm, 0), 0, widen(x(at)) / norm));
  });
}

Value importLRN(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const int64_t size = op.attr<int64_t>("size");
  op.require(size > 0, "the size must be positive, not {}", size);
  const double alpha = op.attr("alpha", 1e-4) / static_cast<double>(size);
  const Value squares =
      op.reduce(Op::Add, x.shape(), {size}, [&](const Indices &at, const Indices &step) {
        const Expr channel = at[1] + step[0] - (size - 1) / 2;
        const Expr near =
            guarded(isWithin(channel, x.shape()[1]), widen(x(replaced(at, 1, channel))), 0);
        return near * near;
      });
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr base = squares(at) * alpha + op.attr("bias", 1.0);
    return cast(x.dtype(), widen(x(at)) / binary(Op::Pow, base, op.attr("beta", 0.75)));
  });
}

} // namespace

Operators normalizationOperators() {
  return {
      {"BatchNormalization", importBatchNormalization},
      {"GroupNormalization", importGroupNormalization},
      {"Hardmax", importHardmax},
      {"InstanceNormalization", importInstanceNormalization},
      {"LRN", importLRN},
      {"LayerNormalization", importLayerNormalization},
      {"LogSoftmax", importSoftmax<true>},
      {"LpNormalization", importLpNormalization},
      {"MeanVarianceNormalization", importMeanVarianceNormalization},
      {"RMSNormalization", importRMSNormalization},
      {"Softmax", importSoftmax<false>},
  };
}

} // namespace modelc
