#include "onnx/ops/standard/interpolation.h"

#include "onnx/import/axes.h"
#include "onnx/import/op_context.h"
#include "onnx/ops/standard/formulas.h"

namespace modelc {
namespace {

/// Each term is written out; this allows for cubic interpolation in three dimensions.
constexpr size_t maxTerms = 64;
/// As in OpenCV and PyTorch.
constexpr double usualCubicParameter = -0.75;

} // namespace

Expr linearWeight(const Expr &distance) { return max(1 - abs(distance), 0); }

Expr cubicWeight(const Expr &distance, double a) {
  const Expr d = abs(distance);
  const Expr near = (d * (a + 2) - (a + 3)) * d * d + 1, far = (((d - 5) * d + 8) * d - 4) * a;
  return select(d >= 2, 0, select(d > 1, far, near));
}

Neighbors neighborsOf(const Expr &coordinate, const Expr &extent, int count) {
  const Expr x = clamp(coordinate, -count, cast(coordinate.dtype(), extent + count));
  if (count == 1)
    return {{cast(DType::Index, unary(Op::Round, x)), 1}};
  Neighbors neighbors;
  for (int offset = 1 - (count / 2); offset <= count / 2; ++offset) {
    const Expr distance = x - floor(x) - offset;
    neighbors.push_back(
        {cast(DType::Index, floor(x)) + offset,
         count == 2 ? linearWeight(distance) : cubicWeight(distance, usualCubicParameter)});
  }
  return neighbors;
}

Exprs weightedElements(const std::vector<Neighbors> &axes, const Builder::Element &element) {
  std::vector<std::pair<Indices, Expr>> corners{{{}, 1}};
  for (const Neighbors &neighbors : axes) {
    if (corners.size() * neighbors.size() > maxTerms)
      throw modelError("this interpolation is unsupported over {} axes", axes.size());
    for (const auto &[indices, weight] : std::exchange(corners, {}))
      for (const Neighbor &neighbor : neighbors)
        corners.emplace_back(concat(indices, {neighbor.position}), weight * neighbor.weight);
  }
  Exprs terms;
  for (const auto &[indices, weight] : corners) {
    const Expr value = element(indices);
    terms.push_back(value * cast(value.dtype(), weight));
  }
  return terms;
}

Expr interpolate(const std::vector<Neighbors> &axes, const Builder::Element &element) {
  return combine(Op::Add, weightedElements(axes, element));
}

Expr pixelOrZero(const Value &image, const Indices &plane, const Indices &position) {
  Expr inside = true;
  for (size_t i = 0; i < position.size(); ++i)
    inside = inside & isWithin(position[i], image.shape()[2 + i]);
  return guarded(inside, widen(image(concat(plane, position))), 0);
}

} // namespace modelc
