#include "onnx/ops/ml/scores.h"

#include "onnx/ops/ml/attributes.h"
#include "onnx/ops/standard/formulas.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/rows.h"
#include "onnx/ops/standard/strings.h"

namespace modelc {
namespace {

using enum PostTransform;

/// By Winitzki's approximation of the inverse error function, as in ONNX's reference and in ONNX
/// Runtime, but without their cancellation near 1/2.
Expr probit(const Expr &p) {
  constexpr double a = 0.147;
  const Expr x = 2 * p - 1;
  const Expr logarithm = log((1 - x) * (1 + x));
  const Expr b = logarithm * 0.5 + (2 / (std::numbers::pi * a)), c = logarithm * (-1 / a);
  const Expr root = sqrt(b * b + c);
  const Expr magnitude = sqrt(2 * select(b > 0, c / (root + b), root - b));
  return select(x < 0, -magnitude, magnitude);
}

/// A softmax in which a score of 0 stays 0.
Value softmaxZero(OpContext &op, const Value &scores) {
  constexpr double largestZero = 1e-7;
  const Rows rows(scores.shape(), {1});
  const Value peaks = rows.reduce(op, Op::Max, scores);
  const auto weight = [&](const Indices &at) {
    return select(abs(scores(at)) <= largestZero, 0, exp(scores(at) - peaks({at[0]})));
  };
  const Value sums = rows.reduce(op, Op::Add, weight);
  return op.map(scores.shape(), [&](const Indices &at) { return weight(at) / sums({at[0]}); });
}

} // namespace

PostTransform postTransformOf(const OpContext &op) {
  const Strings names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, op.choice("post_transform", names)) -
                                    names.begin());
}

void remarkOnIgnoredTransform(OpContext &op) {
  op.enclosing().section.remarks.push_back(
      {{op.source().name, op.source().opType, op.position()},
       "has one score, to which its post_transform is not applied, as in ONNX Runtime"});
}

Value postTransformed(OpContext &op, const Value &scores, PostTransform transform) {
  if (scores.shape()[1].is(1) && transform != None && transform != Probit) {
    remarkOnIgnoredTransform(op);
    return scores;
  }
  switch (transform) {
  case None:
    return scores;
  case Softmax:
    return inlineOperator(op, "Softmax", {scores});
  case Logistic:
    return op.map(scores.shape(), [&](const Indices &at) { return sigmoid(scores(at)); });
  case SoftmaxZero:
    return softmaxZero(op, scores);
  case Probit:
    return op.map(scores.shape(), [&](const Indices &at) { return probit(scores(at)); });
  }
  std::unreachable();
}

Expr splitScore(const Expr &score, const Expr &column, bool isProbability,
                PostTransform transform) {
  const bool complements = transform == Probit || (isProbability && transform != Logistic);
  return select(equal(column, 1), score, complements ? 1 - score : -score);
}

PostTransform transformOfSplitScore(PostTransform transform) {
  return transform == Logistic || transform == Probit ? transform : None;
}

Value twoClassScores(OpContext &op, const Value &scores, bool isProbability,
                     PostTransform transform) {
  const Value both = op.map({scores.shape()[0], 2}, [&](const Indices &at) {
    return splitScore(scores({at[0], 0}), at[1], isProbability, transform);
  });
  return postTransformed(op, both, transformOfSplitScore(transform));
}

Value bestColumns(OpContext &op, const Value &scores) {
  return Rows(scores.shape(), {1}).findExtreme(op, Op::Max, scores, false);
}

Tensor classLabels(const OpContext &op, const std::string &integers) {
  return oneListOf(op, {integers, "classlabels_strings"});
}

Operand labelsAt(OpContext &op, const Tensor &labels, const Value &columns) {
  return entriesAt(op, toOperand(Value(op.source().name + ".labels", labels)), columns);
}

} // namespace modelc
