// SVMRegressor and SVMClassifier, whose attributes are laid out as LIBSVM keeps a model.
#include "interpreter/interpreter.h"
#include "ir/expr/tables.h"
#include "onnx/import/operators.h"
#include "onnx/ops/ml/attributes.h"
#include "onnx/ops/ml/coupling.h"
#include "onnx/ops/ml/linear.h"
#include "onnx/ops/ml/scores.h"
#include "onnx/ops/standard/formulas.h"

namespace modelc {
namespace {

/// Keeps each pair's probability away from 0 and 1.
constexpr double leastProbability = 1e-7;

Expr power(const Expr &x, double degree) {
  if (degree == 2 || degree == 3)
    return degree == 2 ? x * x : x * x * x;
  return binary(Op::Pow, x, degree);
}

/// The transpose of a constant. Sums that go down its rows in order then run side by side.
Value columnsOf(const Value &matrix) {
  const Exprs axes = makeAxes("i", {matrix.shape()[1], matrix.shape()[0]});
  return {matrix.name(), evaluate(Map{axes, matrix({axes[1], axes[0]})})};
}

/// The kernel function of each row and each support vector.
Value kernelValues(OpContext &op, int64_t vectorCount) {
  const std::string kernel = op.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  Reals parameters = op.findAttr<Reals>("kernel_params").value_or(Reals());
  op.require(parameters.empty() || parameters.size() == 3,
             "the attribute 'kernel_params' must have 3 entries, not {}", parameters.size());
  parameters.resize(3);
  const double gamma = parameters[0], offset = parameters[1], degree = parameters[2];

  if (kernel == "RBF") {
    // Not as a product: x² - 2xv + v² cancels where the kernel is largest.
    const Value vectors = columnsOf(rowsOfAttribute(op, "support_vectors", vectorCount));
    const Value x = floatRows(op, vectors.constant()->extents()[0]);
    const Expr sum = variable("squares", DType::Float32);
    const auto inOrder = [&](const Indices &at, const Indices &k) {
      const Expr d = x({at[0], k[0]}) - vectors({k[0], at[1]});
      return std::vector{Accumulator{sum, 0, d * d + sum}};
    };
    const Value squares = op.reduce({x.shape()[0], vectorCount}, {x.shape()[1]}, inOrder)[0];
    return op.map(squares.shape(), [&](const Indices &at) { return exp(squares(at) * -gamma); });
  }
  Value products = productsWithRows(op, "support_vectors", vectorCount);
  if (kernel == "LINEAR")
    return products;
  return op.map(products.shape(), [&](const Indices &at) {
    const Expr inner = products(at) * gamma + offset;
    return kernel == "POLY" ? power(inner, degree) : tanh(inner);
  });
}

/// Terms of one sign come first, so the partial sums dwarf the result. Hence float64.
Expr term(const Expr &coefficient, const Expr &kernel) {
  return cast(DType::Float64, coefficient) * cast(DType::Float64, kernel);
}

double firstRho(OpContext &op) {
  op.require(!op.list<double>("rho").empty(), "the attribute 'rho' is missing");
  return op.list<double>("rho")[0];
}

/// [row, 1], before rho is added.
Value regressionSums(OpContext &op) {
  const int64_t vectorCount = op.attr("n_supports", 0);
  if (vectorCount == 0)
    return productsWithRows(op, "coefficients", 1);
  const Value kernels = kernelValues(op, vectorCount);
  const Value coefficients = floatsOfShape(op, "coefficients", {vectorCount});
  return op.reduce(Op::Add, {kernels.shape()[0], 1}, {vectorCount},
                   [&](const Indices &at, const Indices &vector) {
                     return term(coefficients(vector), kernels({at[0], vector[0]}));
                   });
}

Value importSvmRegressor(OpContext &op) {
  if (postTransformOf(op) != PostTransform::None)
    remarkOnIgnoredTransform(op);
  const Value sums = regressionSums(op);
  return op.map(sums.shape(), [&](const Indices &at) {
    const Expr score = sums(at) + firstRho(op);
    return cast(DType::Float32, op.flag("one_class") ? select(score > 0, 1, -1) : score);
  });
}

/// Without support vectors, each class has a row of coefficients.
Operands importLinearSvc(OpContext &op, const Tensor &labels) {
  const Value products = productsWithRows(op, "coefficients", lengthOf(labels));
  const Value scores =
      op.map(products.shape(), [&](const Indices &at) { return products(at) + firstRho(op); });
  Value columns = bestColumns(op, scores);
  if (lengthOf(labels) == 2 && op.list<double>("prob_a").empty()) {
    // ONNX Runtime takes the larger score for that of the second class.
    const bool arePositive = std::ranges::min(op.list<double>("coefficients")) >= 0;
    columns = op.map(columns.shape(), [&](const Indices &at) {
      const Expr best = max(scores({at[0], 0}), scores({at[0], 1}));
      return select(arePositive ? best >= 0.5 : best > 0, 1, columns(at));
    });
  }
  return {labelsAt(op, labels, columns), postTransformed(op, scores, postTransformOf(op))};
}

/// One classifier for each pair of classes i < j, in row-major order.
class OneAgainstOne {
public:
  OneAgainstOne(OpContext &op, int64_t classes)
      : op(op), classes(classes), pairs(classes * (classes - 1) / 2),
        rho(floatsOfShape(op, "rho", {pairs})), sums(sumsByClass()) {}

  /// [row, pair]. A positive one is for the first class.
  Value decisions() const {
    Ints firsts, seconds;
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        firsts.push_back(i);
        seconds.push_back(j);
      }
    }
    const Value first = integerTable(op.source().name + ".firsts", DType::Int32, firsts),
                second = integerTable(op.source().name + ".seconds", DType::Int32, seconds);
    return op.map({rows(), pairs}, [&](const Indices &at) {
      const Expr i = cast(DType::Index, first({at[1]})), j = cast(DType::Index, second({at[1]}));
      return cast(DType::Float32, sums({at[0], i, j - 1}) + sums({at[0], j, i}) +
                                      cast(DType::Float64, rho({at[1]})));
    });
  }

  /// [row, class]: how many pairs each class wins.
  Value votes(const Value &decisions) const {
    return op.reduce(Op::Add, {rows(), classes}, {classes},
                     [&](const Indices &at, const Indices &other) {
                       const Expr &i = at[1], &j = other[0];
                       const Expr firstWins = decisions({at[0], pairOf(i, j)}) > 0;
                       return cast(DType::Int32, select(i < j, firstWins, (j < i) & !firstWins));
                     });
  }

  /// [row, class], by Platt's scaling of each decision.
  Value probabilities(const Value &decisions) const {
    const Value a = floatsOfShape(op, "prob_a", {pairs}), b = floatsOfShape(op, "prob_b", {pairs});
    return coupledProbabilities(op, op.map({rows(), classes, classes}, [&](const Indices &at) {
      const Expr &i = at[1], &j = at[2], pair = pairOf(i, j);
      const Expr ofFirst = clamp(sigmoid(-(decisions({at[0], pair}) * a({pair}) + b({pair}))),
                                 leastProbability, 1 - leastProbability);
      return select(i < j, ofFirst, select(j < i, 1 - ofFirst, 0));
    }));
  }

private:
  const Expr &rows() const { return sums.shape()[0]; }

  /// In either order. Some pair if the two are the same.
  Expr pairOf(const Expr &a, const Expr &b) const {
    const Expr i = min(a, b), j = max(a, b);
    return clamp(i * (2 * classes - i - 1) / 2 + j - i - 1, 0, pairs - 1);
  }

  /// [row, class, rival]: what a class's support vectors add against each of the other classes.
  Value sumsByClass() const {
    const std::span<const int64_t> counts = op.list<int64_t>("vectors_per_class");
    op.require(std::ssize(counts) == classes && classes > 1,
               "it has {} labels, and support vectors for {} classes", classes, counts.size());
    Ints starts{0};
    for (const int64_t count : counts) {
      op.require(count >= 0 && count <= largestExtent, "a class has {} support vectors", count);
      starts.push_back(starts.back() + count);
    }
    const Value kernels = kernelValues(op, starts.back()),
                start = integerTable(op.source().name + ".starts", DType::Int32, starts);
    const Value coefficients = floatsOfShape(op, "coefficients", {classes - 1, starts.back()});
    return op.reduce(Op::Add, {kernels.shape()[0], classes, classes - 1},
                     {std::ranges::max(counts)}, [&](const Indices &at, const Indices &position) {
                       const Expr vector = cast(DType::Index, start({at[1]})) + position[0];
                       return guarded(vector < cast(DType::Index, start({at[1] + 1})),
                                      term(coefficients({at[2], vector}), kernels({at[0], vector})),
                                      0);
                     });
  }

  OpContext &op;
  int64_t classes, pairs;
  Value rho, sums;
};

Operands importSvmClassifier(OpContext &op) {
  const Tensor labels = classLabels(op, "classlabels_ints");
  if (std::ranges::all_of(op.list<int64_t>("vectors_per_class"), std::logical_not()))
    return importLinearSvc(op, labels);
  const OneAgainstOne classifiers(op, lengthOf(labels));
  const Value decisions = classifiers.decisions();
  const Operand winners = labelsAt(op, labels, bestColumns(op, classifiers.votes(decisions)));
  const PostTransform transform = postTransformOf(op);
  if (!op.list<double>("prob_a").empty())
    return {winners, postTransformed(op, classifiers.probabilities(decisions), transform)};
  // ONNX Runtime takes the decision for a probability as soon as there is a transform.
  const bool isProbability = transform != PostTransform::None;
  if (lengthOf(labels) == 2)
    return {winners, twoClassScores(op, decisions, isProbability, transform)};
  return {winners, postTransformed(op, decisions, transform)};
}

} // namespace

Operators svmOperators() {
  return {
      {"ai.onnx.ml.SVMClassifier", importSvmClassifier},
      {"ai.onnx.ml.SVMRegressor", importSvmRegressor},
  };
}

} // namespace modelc
