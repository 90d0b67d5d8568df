// Operators that draw random numbers. The generator is counter-based: a draw is a hash of the run's
// seed, its node and its position, so it needs no state and is the same on every target.
#include "ir/expr/run_seed.h"
#include "ir/tensor/onnx_types.h"
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/rows.h"

#include <bit>
#include <numbers>

namespace modelc {
namespace {

Expr word(const Expr &e) { return cast(DType::UInt64, e); }
Expr real(const Expr &e) { return cast(DType::Float64, e); }

/// SplitMix64's finalizer: a permutation of the 64-bit words, which leaves 0 as it is.
Expr scramble(Expr z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// Output number `counter` of the SplitMix64 generator that starts from `state`.
Expr splitMix(const Expr &state, const Expr &counter) {
  return scramble(state + (word(counter) + 1) * 0x9e3779b97f4a7c15);
}

/// The draws of one node. They differ from node to node, and from trip to trip of a loop.
class Draws {
public:
  Draws(const OpContext &op, int64_t seed)
      : key(splitMix(word(seed) ^ scramble(word(runSeed())), op.position())) {
    for (const Expr &iteration : op.enclosing().section.iterations)
      key = splitMix(key, iteration);
  }
  explicit Draws(const OpContext &op) : Draws(op, std::bit_cast<int64_t>(op.attr("seed", 0.0))) {}

  /// A float64 in [0, 1), with no more digits than `type` holds, so that it cannot round up to 1.
  Expr uniform(const Expr &number, DType type = DType::Float64) const {
    const int digits = type == DType::Float64   ? 53
                       : type == DType::Float32 ? 24
                       : type == DType::Float16 ? 11
                                                : 8;
    return real(splitMix(key, number) >> (64 - digits)) / real(int64_t{1} << digits);
  }

  /// By the Box-Muller transform.
  Expr normal(const Expr &number) const {
    return sqrt(-2 * log(1 - uniform(2 * number))) *
           unary(Op::Cos, 2 * std::numbers::pi * uniform(2 * number + 1));
  }

private:
  Expr key;
};

DType resultType(const OpContext &op, DType fallback) {
  return op.findAttr<int64_t>("dtype").transform(toDType).value_or(fallback);
}

/// The shape and type come from the attributes or, for the operators that end in Like, the input.
Value fill(OpContext &op, const std::function<Expr(const Expr &, DType)> &draw) {
  const Shape shape = op.hasInput(0) ? op.input(0).shape() : toShape(op.attr<Ints>("shape"));
  const DType type = resultType(op, op.hasInput(0) ? op.input(0).dtype() : DType::Float32);
  op.require(isFloat(type), "the result must be of a float type, not {}", type);
  for (const Expr &extent : op.hasInput(0) ? Shape{} : shape)
    op.require(extent >= 0, "the shape {} has a negative entry", toString(shape));
  return op.map(shape,
                [&](const Indices &at) { return cast(type, draw(flatten(at, shape), type)); });
}

Value importRandomUniform(OpContext &op) {
  const double low = op.attr("low", 0.0), high = op.attr("high", 1.0);
  return fill(op, [&](const Expr &number, DType type) {
    return low + (high - low) * Draws(op).uniform(number, type);
  });
}

Value importRandomNormal(OpContext &op) {
  return fill(op, [&](const Expr &number, DType) {
    return op.attr("mean", 0.0) + op.attr("scale", 1.0) * Draws(op).normal(number);
  });
}

Value importBernoulli(OpContext &op) {
  const Value p = op.input(0);
  return op.map(p.shape(), [&](const Indices &at) {
    return cast(resultType(op, p.dtype()), Draws(op).uniform(flatten(at, p.shape())) < real(p(at)));
  });
}

/// The largest logit, once Gumbel noise is added to each, is a draw from their softmax.
Value importMultinomial(OpContext &op) {
  const Value logits = op.inputOfRank(0, 2);
  const Shape shape{logits.shape()[0], op.attr("sample_size", 1), logits.shape()[1]};
  op.require((shape[1] >= 0) & (shape[2] > 0), "it needs classes, and a sample_size of 0 or more");
  const Value noisy = op.map(shape, [&](const Indices &at) {
    return real(logits({at[0], at[2]})) - log(-log(Draws(op).uniform(flatten(at, shape))));
  });
  return op.convert(resultType(op, DType::Int32),
                    Rows(shape, {2}).findExtreme(op, Op::Max, noisy, false));
}

Values importDropout(OpContext &op) {
  const Value x = op.input(0);
  const Expr given = real(op.hasInput(1) ? op.scalarInput(1) : op.attr("ratio", 0.5));
  const Expr isTraining =
      op.hasInput(2) ? op.scalarInput(2) : op.opset() < 7 && !op.flag("is_test");
  const Expr ratio = select(isTraining, given, 0.0);
  const DType maskType = op.opset() < 10 ? x.dtype() : DType::Bool;
  if (provably(equal(ratio, 0)))
    return {x, op.map(x.shape(), [&](const Indices &) { return cast(maskType, 1); })};
  // Until opset 7 training mode was the default, so it is probably not what the author meant.
  if (op.opset() < 7)
    throw modelError("it is in training mode, so its results would be random")
        .withNote("set its attribute 'is_test' to 1, or export the model in evaluation mode");
  if (ratio.isConstant())
    op.require((ratio >= 0) & (ratio < 1), "the ratio must be at least 0 and below 1, not {}",
               ratio);

  const Draws draws(op, op.attr("seed", 0));
  const auto isKept = [&](const Indices &at) {
    return draws.uniform(flatten(at, x.shape())) >= ratio;
  };
  const auto scaled = [&](const Indices &at) {
    return cast(x.dtype(), select(isKept(at), real(x(at)) / (1 - ratio), 0));
  };
  return {op.map(x.shape(), scaled), op.map(x.shape(), isKept)};
}

} // namespace

Operators randomOperators() {
  return {
      {"Bernoulli", importBernoulli},
      {"Dropout", importDropout},
      {"Multinomial", importMultinomial},
      {"RandomNormal", importRandomNormal},
      {"RandomNormalLike", importRandomNormal},
      {"RandomUniform", importRandomUniform},
      {"RandomUniformLike", importRandomUniform},
  };
}

} // namespace modelc
