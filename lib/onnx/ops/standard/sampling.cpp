// Operators that read an image at coordinates which the data gives.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/formulas.h"
#include "onnx/ops/standard/interpolation.h"

namespace modelc {
namespace {

/// One spatial axis of an image, in the coordinates of a grid: -1 and 1 are its two ends.
struct GridAxis {
  Expr extent;
  /// Whether the ends are the centers of the outermost pixels, rather than their outer edges.
  bool alignsCorners;
  DType type;

  Expr low() const { return cast(type, alignsCorners ? 0.0 : -0.5); }
  Expr width() const { return cast(type, alignsCorners ? extent - 1 : extent); }

  Expr toPixels(const Expr &x) const { return (x + 1) * width() * 0.5 + low(); }
  Expr fromPixels(const Expr &x) const {
    return select(equal(width(), 0), -1, (x - low()) * 2 / width() - 1);
  }

  /// Mirrors a coordinate in pixels at the ends, until it lies between them.
  Expr reflect(const Expr &x) const {
    const Expr period = width() * 2, phase = abs(x - low()) % period;
    return select(equal(period, 0), 0, low() + min(phase, period - phase));
  }
};

int neighborCount(const OpContext &op) {
  const std::string mode = op.opset() < 20 ? op.choice("mode", {"bilinear", "nearest", "bicubic"})
                                           : op.choice("mode", {"linear", "nearest", "cubic"});
  return mode == "nearest" ? 1 : mode.ends_with("linear") ? 2 : 4;
}

Value importGridSample(OpContext &op) {
  const Value image = op.inputOfRankAtLeast(0, 3);
  const Shape spatial = drop(image.shape(), 2);
  const Shape points = drop(take(op.inputOfRank(1, image.rank()).shape(), image.rank() - 1), 1);
  const Value grid =
      op.inputOfShape(1, concat({image.shape()[0]}, points, {spatial.size()}), "grid");
  const int count = neighborCount(op);
  const std::string padding = op.choice("padding_mode", {"zeros", "border", "reflection"});
  op.require(isFloat(image.dtype()) || count == 1, "interpolating {} is unsupported",
             image.dtype());

  return op.map(concat(take(image.shape(), 2), points), [&](const Indices &at) {
    std::vector<Neighbors> axes;
    for (size_t i = 0; i < spatial.size(); ++i) {
      // A grid lists the last axis first.
      const Expr given = widen(grid(concat(without(at, {1}), {spatial.size() - 1 - i})));
      const GridAxis axis{spatial[i], op.flag("align_corners"), given.dtype()};
      const Expr x = count == 1 ? unary(Op::Round, axis.toPixels(given)) : axis.toPixels(given);
      axes.push_back(neighborsOf(padding == "reflection" ? axis.reflect(x) : x, spatial[i], count));
      for (auto &[position, weight] : axes.back()) {
        if (padding == "reflection")
          position = cast(DType::Index, axis.reflect(cast(axis.type, position)));
        else if (padding == "border")
          position = max(min(position, spatial[i] - 1), 0);
      }
    }
    const auto pixel = [&](const Indices &near) { return pixelOrZero(image, take(at, 2), near); };
    return cast(image.dtype(), interpolate(axes, pixel));
  });
}

Value importAffineGrid(OpContext &op) {
  const Shape size = op.shapeInput(1);
  op.require(size.size() == 4 || size.size() == 5, "the size {} is not that of a 2-D or 3-D image",
             toString(size));
  const Shape spatial = drop(size, 2);
  const size_t rank = spatial.size();
  const Value theta = op.inputOfShape(0, {size[0], rank, rank + 1}, "matrix");
  const DType type = arithmeticType(theta.dtype());
  return op.map(concat({size[0]}, spatial, {rank}), [&](const Indices &at) {
    const auto coefficient = [&](size_t column) {
      return widen(theta({at[0], at.back(), column}));
    };
    Expr sum = coefficient(rank);
    for (size_t i = 0; i < rank; ++i) {
      const GridAxis axis{spatial[i], op.flag("align_corners"), type};
      sum = sum + coefficient(rank - 1 - i) * axis.fromPixels(cast(type, at[1 + i]));
    }
    return cast(theta.dtype(), sum);
  });
}

/// The two neighbors of many coordinates, stored.
class NeighborTable {
public:
  NeighborTable(OpContext &op, const Shape &shape,
                const std::function<Neighbors(const Indices &)> &neighbors) {
    for (size_t n = 0; n < 2; ++n) {
      positions.push_back(
          op.map(shape, [&](const Indices &at) { return neighbors(at)[n].position; }));
      weights.push_back(op.map(shape, [&](const Indices &at) { return neighbors(at)[n].weight; }));
    }
  }

  Neighbors operator()(const Indices &at) const {
    return {{cast(DType::Index, positions[0](at)), weights[0](at)},
            {cast(DType::Index, positions[1](at)), weights[1](at)}};
  }

private:
  Values positions, weights;
};

/// Along one axis of a bin. Only a box far larger than any image has more.
constexpr int64_t maxSamples = 4096;

Value importRoiAlign(OpContext &op) {
  const Value image = op.inputOfRank(0, 4), owners = op.inputOfRank(2, 1);
  const Value boxes = op.inputOfShape(1, {owners.size(), 4}, "list of boxes");
  const bool averages = op.choice("mode", {"avg", "max"}) == "avg";
  const bool isCentered =
      op.opset() >= 16 && op.choice("coordinate_transformation_mode",
                                    {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const int64_t ratio = op.attr("sampling_ratio", 0);
  op.require(ratio >= 0, "the sampling_ratio cannot be negative");
  const Shape bins{op.attr("output_height", 1), op.attr("output_width", 1)};
  op.require((bins[0] > 0) & (bins[1] > 0) & (product(drop(image.shape(), 2)) > 0),
             "neither the image nor the output may be empty");
  const Shape shape = concat({owners.size(), image.shape()[1]}, bins);
  const DType type = arithmeticType(image.dtype());

  const auto corner = [&](const Expr &box, size_t first, size_t i) { // A box is x1, y1, x2, y2.
    return widen(boxes({box, first + 1 - i})) * op.attr("spatial_scale", 1.0);
  };
  const auto size = [&](const Expr &box, size_t i) {
    const Expr span = corner(box, 2, i) - corner(box, 0, i);
    return isCentered ? span : max(span, 1);
  };
  // Without a ratio there is about one sample per pixel. Every box then loops as often as the
  // largest one, and skips the iterations that it does not need.
  Value counts;
  const auto samples = [&](const Expr &box, const Expr &i) {
    return ratio > 0 ? Expr(ratio) : cast(DType::Index, counts({box, i}));
  };
  Shape steps{ratio, ratio};
  if (ratio == 0) {
    counts = op.map({owners.size(), 2}, [&](const Indices &at) {
      const auto perBin = [&](size_t i) { return size(at[0], i) / cast(type, bins[i]); };
      const Expr pixels = unary(Op::Ceil, select(equal(at[1], 0), perBin(0), perBin(1)));
      return clamp(cast(DType::Index, pixels), 0, maxSamples + 1);
    });
    const Value most = op.reduce(Op::Max, {}, counts.shape(),
                                 [&](const Indices &, const Indices &r) { return counts(r); });
    steps = Shape(2, op.measure(most, {0, maxSamples + 1})[0]);
    op.require(steps[0] <= maxSamples, "a box has more than {} pixels to a bin", maxSamples);
  }

  // All channels read the same places, so those are worked out once for each box, sample and bin.
  const auto tabulate = [&](size_t i) {
    return NeighborTable(op, {shape[0], steps[i], bins[i]}, [&](const Indices &at) {
      const Expr count = samples(at[0], i), extent = image.shape()[2 + i];
      const Expr part = (cast(type, at[2] * count + at[1]) + 0.5) / cast(type, bins[i] * count);
      const Expr x = corner(at[0], 0, i) - (isCentered ? 0.5 : 0) + part * size(at[0], i);
      const Expr isNearImage = (x >= -1) & (x <= cast(type, extent));
      Neighbors neighbors = neighborsOf(clamp(x, 0, cast(type, extent - 1)), extent, 2);
      for (auto &[position, weight] : neighbors) {
        position = clamp(position, 0, extent - 1);
        weight = select(isNearImage, weight, 0);
      }
      return neighbors;
    });
  };
  const NeighborTable rows = tabulate(0), columns = tabulate(1);

  const auto sample = [&](const Indices &at, const Indices &step) {
    const Expr owner = op.checkedIndex(owners, owners({at[0]}), image.shape()[0], product(shape));
    const Exprs terms = weightedElements(
        {rows({at[0], step[0], at[2]}), columns({at[0], step[1], at[3]})},
        [&](const Indices &near) { return widen(image(concat({owner, at[1]}, near))); });
    const Expr isUsed = (step[0] < samples(at[0], 0)) & (step[1] < samples(at[0], 1));
    return select(isUsed, combine(averages ? Op::Add : Op::Max, terms),
                  averages ? cast(type, 0) : constant(type, lowestValue(type)));
  };
  const Value pooled = op.reduce(averages ? Op::Add : Op::Max, shape, steps, sample);
  return op.map(shape, [&](const Indices &at) {
    const Expr count = samples(at[0], 0) * samples(at[0], 1);
    return cast(image.dtype(), select(count > 0, pooled(at) / cast(type, averages ? count : 1), 0));
  });
}

Value importMaxRoiPool(OpContext &op) {
  const Value image = op.inputOfRank(0, 4);
  const Value boxes = op.inputOfShape(1, {op.inputOfRank(1, 2).shape()[0], 5}, "list of boxes");
  const Shape bins = toShape(op.attr("pooled_shape", Ints(2)));
  op.require((bins[0] > 0) & (bins[1] > 0), "the output may not be empty");
  const Shape shape = concat({boxes.shape()[0], image.shape()[1]}, bins);
  const DType type = arithmeticType(image.dtype());

  // The first pixel of a bin along axis `i`, and the one after its last.
  const auto span = [&](const Expr &box, size_t i, const Expr &bin) {
    const auto corner = [&](size_t first) { // A box is its image, then x1, y1, x2, y2.
      const Expr x = widen(boxes({box, first + 1 - i})) * op.attr("spatial_scale", 1.0);
      return select(x < 0, -floor(0.5 - x), floor(x + 0.5));
    };
    const Expr size = max(corner(3) - corner(1) + 1, 1) / cast(type, bins[i]);
    const auto pixel = [&](Op rounding, const Expr &edge) {
      const Expr x = corner(1) + unary(rounding, cast(type, edge) * size);
      return clamp(cast(DType::Index, x), 0, image.shape()[2 + i]);
    };
    return std::pair(pixel(Op::Floor, bin), pixel(Op::Ceil, bin + 1));
  };
  Shape steps;
  for (size_t i = 0; i < 2; ++i) {
    const Value widest =
        op.reduce(Op::Max, {}, {shape[0], bins[i]}, [&](const Indices &, const Indices &r) {
          const auto [first, end] = span(r[0], i, r[1]);
          return cast(DType::Int64, end - first);
        });
    steps.push_back(
        op.measure(widest, {1, std::max<int64_t>(image.shape()[2 + i].bounds().max, 1)})[0]);
  }
  const auto element = [&](const Indices &at, const Indices &step) {
    const auto [top, bottom] = span(at[0], 0, at[2]);
    const auto [left, right] = span(at[0], 1, at[3]);
    const Expr owner = op.checkedIndex(boxes, boxes({at[0], 0}), image.shape()[0], product(shape));
    const Indices pixel{owner, at[1], min(top + step[0], bottom - 1),
                        min(left + step[1], right - 1)};
    return guarded((top < bottom) & (left < right), widen(image(pixel)), 0);
  };
  return op.convert(image.dtype(), op.reduce(Op::Max, shape, steps, element));
}

} // namespace

Operators samplingOperators() {
  return {
      {"AffineGrid", importAffineGrid},
      {"GridSample", importGridSample},
      {"MaxRoiPool", importMaxRoiPool},
      {"RoiAlign", importRoiAlign},
  };
}

} // namespace modelc
