// LinearRegressor and LinearClassifier.
#include "onnx/ops/ml/linear.h"

#include "onnx/import/operators.h"
#include "onnx/ops/ml/attributes.h"
#include "onnx/ops/ml/scores.h"

namespace modelc {
namespace {

/// [row, count].
Value linearScores(OpContext &op, int64_t count) {
  Value products = productsWithRows(op, "coefficients", count);
  if (op.list<double>("intercepts").empty())
    return products;
  const Value intercepts = floatsOfShape(op, "intercepts", {count});
  return op.map(products.shape(),
                [&](const Indices &at) { return products(at) + intercepts({at[1]}); });
}

Value importLinearRegressor(OpContext &op) {
  return postTransformed(op, linearScores(op, op.attr("targets", 1)), postTransformOf(op));
}

/// How many rows of coefficients there are.
int64_t scoreCount(const OpContext &op, int64_t classes) {
  if (const int64_t intercepts = std::ssize(op.list<double>("intercepts")); intercepts > 0)
    return intercepts;
  const Shape shape = op.input(0).shape();
  const bool hasOneRow =
      !shape.empty() && shape.back().is(std::ssize(op.list<double>("coefficients")));
  return hasOneRow ? 1 : classes;
}

Operands importLinearClassifier(OpContext &op) {
  const Tensor labels = classLabels(op, "classlabels_ints");
  const int64_t classes = lengthOf(labels), count = scoreCount(op, classes);
  op.require(count == classes || (count == 1 && classes == 2), "it has {} scores, but {} labels",
             count, classes);
  const Value scores = linearScores(op, count);
  const PostTransform transform = postTransformOf(op);
  if (count == classes)
    return {labelsAt(op, labels, bestColumns(op, scores)), postTransformed(op, scores, transform)};
  const Value columns = op.map({scores.shape()[0]}, [&](const Indices &at) {
    return cast(DType::Int64, scores({at[0], 0}) > 0);
  });
  return {labelsAt(op, labels, columns), twoClassScores(op, scores, true, transform)};
}

} // namespace

Value rowsOfAttribute(OpContext &op, std::string_view name, int64_t count) {
  const int64_t length = std::ssize(op.list<double>(name));
  op.require(count > 0 && length > 0 && length % count == 0,
             "the attribute '{}' has {} entries, which do not make {} rows", name, length, count);
  return floatsOfShape(op, name, {count, length / count});
}

Value productsWithRows(OpContext &op, std::string_view name, int64_t count) {
  const Value weights = rowsOfAttribute(op, name, count);
  const Value x = floatRows(op, weights.constant()->extents()[1]);
  return op.matMul(
      {x.shape()[0], count}, {x.shape()[1]},
      [&](const Indices &at, const Indices &k) { return x({at[0], k[0]}); },
      [&](const Indices &at, const Indices &k) { return weights({at[1], k[0]}); });
}

Operators linearOperators() {
  return {
      {"ai.onnx.ml.LinearClassifier", importLinearClassifier},
      {"ai.onnx.ml.LinearRegressor", importLinearRegressor},
  };
}

} // namespace modelc
