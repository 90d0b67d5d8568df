// Nearest, linear and cubic interpolation, for operators that read a tensor at fractional
// coordinates.
#pragma once

#include "ir/graph/builder.h"

namespace modelc {

/// The weight of an element at `distance` from the point that is read.
Expr linearWeight(const Expr &distance);
/// Keys' cubic convolution, with its parameter `a`.
Expr cubicWeight(const Expr &distance, double a);

/// An element's position along one axis, which may be out of bounds, and its weight.
struct Neighbor {
  Expr position;
  Expr weight;
};

using Neighbors = std::vector<Neighbor>;

/// The 1, 2 or 4 elements that nearest, linear or cubic interpolation reads around `coordinate`.
/// The axis's `extent` only serves to keep far-off coordinates within the range of an Index.
Neighbors neighborsOf(const Expr &coordinate, const Expr &extent, int count);

/// The weighted `element` at each combination of one neighbor per axis.
Exprs weightedElements(const std::vector<Neighbors> &axes, const Builder::Element &element);
/// Their sum.
Expr interpolate(const std::vector<Neighbors> &axes, const Builder::Element &element);

/// An element of one plane of an image [N, C, spatial...], widened, or 0 outside it.
Expr pixelOrZero(const Value &image, const Indices &plane, const Indices &position);

} // namespace modelc
