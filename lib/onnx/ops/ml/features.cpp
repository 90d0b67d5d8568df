// The operators of ai.onnx.ml that scale, fill, pick and join columns of numbers.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/ml/attributes.h"
#include "onnx/ops/ml/scores.h"
#include "onnx/ops/standard/rows.h"
#include "support/text.h"

#include <cmath>
#include <ranges>

namespace modelc {
namespace {

/// Reads a list that has one entry, or one for each feature along the last axis of the input.
Builder::Element perFeature(OpContext &op, std::string_view name, const Tensor &list) {
  const Value x = op.input(0), entries(fmt::format("{}.{}", op.source().name, name), list);
  if (list.size() == 1)
    return [=](const Indices &) { return entries({0}); };
  const Expr features = op.inputOfRankAtLeast(0, 1).shape().back();
  op.require(equal(features, list.size()),
             "the attribute '{}' has {} entries, but '{}' has {} features", name, list.size(),
             printable(x.name()), features);
  return [=](const Indices &at) { return entries({at.back()}); };
}

Value importScaler(OpContext &op) {
  const auto parameter = [&](std::string_view name, double neutral) {
    return perFeature(
        op, name,
        listAttribute(op, name).value_or(Tensor::ofReals(DType::Float32, {1}, {neutral})));
  };
  const Builder::Element offset = parameter("offset", 0), scale = parameter("scale", 1);
  const Value x = op.input(0);
  const DType type = x.dtype() == DType::Float64 ? x.dtype() : DType::Float32;
  return op.map(x.shape(), [&](const Indices &at) {
    return cast(DType::Float32,
                (cast(type, x(at)) - cast(type, offset(at))) * cast(type, scale(at)));
  });
}

Value importImputer(OpContext &op) {
  const Value x = op.input(0);
  const bool isReal = isFloat(x.dtype());
  const std::string name = isReal ? "imputed_value_floats" : "imputed_value_int64s";
  const Builder::Element imputed = perFeature(op, name, oneListOf(op, {name}));
  const double real = op.attr("replaced_value_float", 0.0);
  const Expr integer =
      constant(DType::Int64, Scalar::ofInteger(op.attr("replaced_value_int64", 0)));
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr isReplaced = !isReal            ? equal(cast(DType::Int64, x(at)), integer)
                            : std::isnan(real) ? isNaN(x(at))
                                               : equal(x(at), real);
    return select(isReplaced, cast(x.dtype(), imputed(at)), x(at));
  });
}

Value importBinarizer(OpContext &op) {
  const Value x = op.input(0);
  const DType type = isFloat(x.dtype()) ? x.dtype() : DType::Float64;
  return op.map(x.shape(), [&](const Indices &at) {
    return cast(x.dtype(), cast(type, x(at)) > op.attr("threshold", 0.0));
  });
}

Value importNormalizer(OpContext &op) {
  const std::string norm = op.choice("norm", {"MAX", "L1", "L2"});
  const Value x = op.convert(DType::Float32, featureRows(op));
  const Value totals =
      Rows(x.shape(), {1}).reduce(op, norm == "MAX" ? Op::Max : Op::Add, [&](const Indices &at) {
        if (norm == "MAX")
          return select(isNaN(x(at)), minusInfinity, x(at));
        return norm == "L1" ? abs(x(at)) : x(at) * x(at);
      });
  const Value y = op.map(x.shape(), [&](const Indices &at) {
    const Expr total = totals({at[0]});
    return select(equal(total, 0), x(at), x(at) / (norm == "L2" ? sqrt(total) : total));
  });
  return op.input(0).rank() == 2 ? y : op.reshape(y, op.input(0).shape());
}

Value importArrayFeatureExtractor(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 1), indices = op.input(1);
  const size_t last = x.rank() - 1;
  const Shape shape = concat(last == 0 ? Shape{1} : take(x.shape(), last), {indices.size()});
  return op.map(shape, [&](const Indices &at) {
    const Expr index = indices(unflatten(at.back(), indices.shape()));
    return x(
        concat(take(at, last), {op.checkedIndex(indices, index, x.shape()[last], product(shape))}));
  });
}

/// Each input is cut, or padded with zeros, to its stated width.
Value importFeatureVectorizer(OpContext &op) {
  const std::span<const int64_t> widths = op.list<int64_t>("inputdimensions");
  op.require(widths.size() == op.inputs().size(), "it has {} inputs, but {} 'inputdimensions'",
             op.inputs().size(), widths.size());
  Values parts;
  for (const auto [i, width] : std::views::enumerate(widths)) {
    const Value x = op.inputOfRankAtLeast(i, 1);
    const Shape given =
        x.rank() == 1 ? Shape{1, x.size()} : Shape{x.shape()[0], product(drop(x.shape(), 1))};
    const Expr rows = parts.empty() ? given[0] : parts[0].shape()[0];
    op.require(width >= 0 && width <= largestExtent, "an input cannot have {} dimensions", width);
    op.require(equal(given[0], rows), "'{}' has {} rows, but the first input has {}",
               printable(x.name()), given[0], rows);
    const Value matrix = op.reshape(x, given);
    parts.push_back(op.map({rows, width}, [&](const Indices &at) {
      return guarded(at[1] < given[1], cast(DType::Float32, matrix(at)), 0);
    }));
  }
  return op.concatenate(parts, 1);
}

/// The result is the matrix of scores. Its labels go with the graph's output: see zip_map.h.
Value importZipMap(OpContext &op) {
  return floatRows(op, lengthOf(classLabels(op, "classlabels_int64s")));
}

} // namespace

Operators featureOperators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", importArrayFeatureExtractor},
      {"ai.onnx.ml.Binarizer", importBinarizer},
      {"ai.onnx.ml.FeatureVectorizer", importFeatureVectorizer},
      {"ai.onnx.ml.Imputer", importImputer},
      {"ai.onnx.ml.Normalizer", importNormalizer},
      {"ai.onnx.ml.Scaler", importScaler},
      {"ai.onnx.ml.ZipMap", importZipMap},
  };
}

} // namespace modelc
