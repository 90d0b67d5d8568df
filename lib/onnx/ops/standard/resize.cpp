// Resize and Upsample. Interpolation is separable, so it goes one axis at a time.
#include "ir/expr/typical.h"
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/formulas.h"
#include "onnx/ops/standard/interpolation.h"

#include <ranges>

namespace modelc {
namespace {

/// The most taps that are summed in a Map, which can fuse, rather than in a Reduce.
constexpr int64_t maxUnrolledTaps = 4;

Expr real(const Expr &e) { return cast(DType::Float64, e); }

/// How one axis changes size.
struct Stretch {
  size_t axis;
  Expr input, output;
  /// The scale is `to` / `from`. A fraction keeps coordinates exact where rounding them is a tie.
  Expr to, from;
  /// The part of the axis that tf_crop_and_resize takes.
  Expr cropStart = 0.0, cropEnd = 1.0;

  /// The output's extent before it was rounded.
  Expr exactOutput() const { return real(input) * to / from; }
  bool keepsSize() const { return input == output && to == from; }
  bool grows() const { return typicalValue(output) > typicalValue(input); }
};

using Stretches = std::vector<Stretch>;

/// floor(extent * scale), as simple as the scale allows.
Expr scaledExtent(const Expr &extent, const Expr &scale) {
  const auto isWhole = [](const Expr &e) { return e.isConstant() && floor(e) == e; };
  if (isWhole(scale))
    return extent * cast(DType::Index, scale);
  if (isWhole(1 / real(scale)))
    return extent / cast(DType::Index, 1 / real(scale));
  return cast(DType::Index, floor(cast(DType::Float32, extent) * cast(DType::Float32, scale)));
}

Stretches byScales(OpContext &op, const Axes &axes, const Exprs &scales) {
  op.require(scales.size() == axes.size(), "it needs a scale or a size for each of {} axes",
             axes.size());
  const Shape extents = only(op.input(0).shape(), axes);
  Shape sizes;
  for (const auto &[extent, scale] : std::views::zip(extents, scales)) {
    op.require(scale > 0, "the scale {} is not positive", scale);
    sizes.push_back(scaledExtent(extent, scale));
  }
  sizes = op.measuredShape(sizes, "a scaled size");
  Stretches stretches;
  for (const auto &[axis, extent, size, scale] : std::views::zip(axes, extents, sizes, scales))
    stretches.push_back({axis, extent, size, real(scale), 1.0});
  return stretches;
}

Stretches bySizes(OpContext &op, const Axes &axes, const Shape &sizes) {
  op.require(sizes.size() == axes.size(), "it needs a size for each of {} axes", axes.size());
  const std::string policy =
      op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Stretches stretches;
  Exprs scales;
  for (const auto &[axis, size] : std::views::zip(axes, sizes)) {
    const Expr extent = op.input(0).shape()[axis];
    op.require((extent > 0) | equal(size, 0), "axis {} is empty, and cannot grow", axis);
    stretches.push_back({axis, extent, size, real(size), real(extent)});
    scales.push_back(real(size) / real(extent));
  }
  if (policy == "stretch")
    return stretches;
  for (Stretch &stretch : stretches) {
    stretch.to = combine(policy == "not_larger" ? Op::Min : Op::Max, scales);
    stretch.from = 1.0;
    stretch.output = cast(DType::Index, floor(stretch.exactOutput() + 0.5));
  }
  return stretches;
}

/// Resamples the node's first input as its attributes say.
class Resampler {
public:
  /// Before opset 11, coordinates were asymmetric and there was no attribute for rounding.
  explicit Resampler(OpContext &op)
      : op(op), mode(op.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        transform(op.opset() < 11 ? "asymmetric"
                                  : op.choice("coordinate_transformation_mode",
                                              {"half_pixel", "half_pixel_symmetric",
                                               "pytorch_half_pixel", "align_corners", "asymmetric",
                                               "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding(op.opset() < 11
                     ? "toward_input"
                     : op.choice("nearest_mode",
                                 {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  bool crops() const { return transform == "tf_crop_and_resize"; }

  Value run(Stretches stretches) {
    std::erase_if(stretches, [&](const Stretch &stretch) {
      return stretch.keepsSize() && stretch.cropStart == 0.0 && stretch.cropEnd == 1.0;
    });
    // Along the last axis each element is fetched alone, so that comes while there are fewest.
    if (std::ranges::all_of(stretches, &Stretch::grows))
      std::ranges::reverse(stretches);
    Value y = op.input(0);
    for (const Stretch &stretch : stretches)
      y = mode == "nearest" ? pick(y, stretch) : blend(y, stretch);
    const DType type = op.input(0).dtype();
    if (!crops() && y.dtype() == type)
      return y;
    return op.map(y.shape(), [&](const Indices &at) {
      const Expr value = isFloat(y.dtype()) && isInteger(type)
                             ? saturate(type, unary(Op::Round, y(at)))
                             : cast(type, y(at));
      return select(isExtrapolated(stretches, at), cast(type, op.attr("extrapolation_value", 0.0)),
                    value);
    });
  }

private:
  /// Where in the input a position of the output lies.
  Expr coordinate(const Stretch &stretch, const Expr &position) const {
    const Expr x = real(position), last = real(stretch.input - 1);
    // A scale such as 0.6 is only as exact as a float32, so a tie must be judged in that type.
    const DType precision = mode == "nearest" ? DType::Float32 : DType::Float64;
    const auto unscaled = [&](const Expr &e) {
      return real(cast(precision, e * stretch.from / stretch.to));
    };
    const Expr isSingle = stretch.output <= 1;
    if (transform == "asymmetric")
      return unscaled(x);
    if (transform == "tf_half_pixel_for_nn")
      return unscaled(x + 0.5);
    if (transform == "align_corners")
      return select(isSingle, 0, x * last / (stretch.exactOutput() - 1));
    if (crops()) {
      const Expr span = (stretch.cropEnd - stretch.cropStart) * last;
      return stretch.cropStart * last +
             select(isSingle, span / 2, x * span / (stretch.exactOutput() - 1));
    }
    const Expr centered = unscaled(x + 0.5) - 0.5;
    if (transform == "half_pixel_symmetric")
      return centered + (real(stretch.input) - unscaled(real(stretch.output))) / 2;
    return select(isSingle & (transform == "pytorch_half_pixel"), 0, centered);
  }

  Expr isExtrapolated(const Stretches &stretches, const Indices &at) const {
    Expr isOutside = false;
    for (const Stretch &stretch : stretches) {
      const Expr x = coordinate(stretch, at[stretch.axis]);
      isOutside = isOutside | (x < 0) | (x > real(stretch.input - 1));
    }
    return isOutside & crops();
  }

  Expr nearestPosition(const Stretch &stretch, const Expr &position) const {
    // The usual upsampling by a whole factor needs no floats.
    const Expr factor = stretch.output / stretch.input;
    const bool repeats = transform == "asymmetric"
                             ? rounding == "floor" || rounding == "toward_input"
                             : transform.ends_with("half_pixel") && rounding.starts_with("round");
    if (repeats && factor.isConstant() && factor * stretch.input == stretch.output &&
        (stretch.to == real(factor) || stretch.to == real(stretch.output)))
      return position / factor;

    const Expr x = coordinate(stretch, position);
    const Expr up = unary(Op::Ceil, x);
    const Expr rounded = rounding == "round_prefer_floor"  ? unary(Op::Ceil, x - 0.5)
                         : rounding == "round_prefer_ceil" ? floor(x + 0.5)
                         : rounding == "floor"             ? floor(x)
                         : rounding == "ceil" ? up
                                              : select(stretch.to < stretch.from, up, floor(x));
    return clamp(cast(DType::Index, rounded), 0, stretch.input - 1);
  }

  Value pick(const Value &x, const Stretch &stretch) {
    const size_t axis = stretch.axis;
    return op.map(replaced(x.shape(), axis, stretch.output), [&](const Indices &at) {
      return x(replaced(at, axis, nearestPosition(stretch, at[axis])));
    });
  }

  /// For each position of the output, the positions that it reads and their weights.
  struct Taps {
    Value positions, weights;
  };

  Taps tapsOf(const Stretch &stretch, DType type) {
    // Antialiasing widens the filter by as much as the image shrinks.
    const Expr sharpness = op.flag("antialias") ? min(stretch.to / stretch.from, 1) : 1.0;
    const Expr radius = unary(Op::Ceil, (mode == "cubic" ? 2.0 : 1.0) / sharpness);
    const Expr reach = op.measuredShape({cast(DType::Index, radius)}, "the filter's radius")[0];
    const Shape shape{stretch.output, 2 * reach};
    const auto position = [&](const Indices &at) {
      return floor(coordinate(stretch, at[0])) + real(at[1] + 1 - reach);
    };
    const auto weight = [&](const Indices &at) {
      const Expr distance = (position(at) - coordinate(stretch, at[0])) * sharpness;
      const Expr isOutside = (position(at) < 0) | (position(at) >= real(stretch.input));
      return select(isOutside & op.flag("exclude_outside"), 0,
                    mode == "cubic" ? cubicWeight(distance, op.attr("cubic_coeff_a", -0.75))
                                    : linearWeight(distance));
    };
    Value totals;
    if (op.flag("antialias") || op.flag("exclude_outside"))
      totals =
          op.reduce(Op::Add, {shape[0]}, {shape[1]},
                    [&](const Indices &at, const Indices &tap) { return weight(concat(at, tap)); });
    return {op.map(shape,
                   [&](const Indices &at) {
                     return cast(DType::Index, clamp(position(at), 0, real(stretch.input - 1)));
                   }),
            op.map(shape, [&](const Indices &at) {
              return cast(type, totals.defined() ? weight(at) / totals({at[0]}) : weight(at));
            })};
  }

  Value blend(const Value &x, const Stretch &stretch) {
    op.require(x.dtype() != DType::Bool, "booleans cannot be interpolated");
    const bool fitsFloat32 = byteSize(x.dtype()) < 4 || x.dtype() == DType::Float32;
    const DType type = fitsFloat32 ? DType::Float32 : DType::Float64;
    const size_t axis = stretch.axis;
    const Taps taps = tapsOf(stretch, type);
    const auto term = [&](const Indices &at, const Indices &tap) {
      const Expr position = cast(DType::Index, taps.positions({at[axis], tap[0]}));
      const Expr weight = taps.weights({at[axis], tap[0]});
      // An axis may turn out not to be resized. Then 0 times an infinite neighbor must not give
      // NaN.
      return select(equal(weight, 0) & stretch.output.isMeasured(), 0,
                    cast(type, x(replaced(at, axis, position))) * weight);
    };
    const Shape shape = replaced(x.shape(), axis, stretch.output);
    const Expr count = taps.weights.shape()[1];
    if (!count.isConstant() || !provably(count <= maxUnrolledTaps))
      return op.reduce(Op::Add, shape, {count}, term);
    return op.map(shape, [&](const Indices &at) {
      Exprs terms;
      for (int64_t tap = 0; !count.is(tap); ++tap)
        terms.push_back(term(at, {tap}));
      return combine(Op::Add, terms);
    });
  }

  OpContext &op;
  std::string mode, transform, rounding;
};

Value importUpsample(OpContext &op) {
  Exprs scales;
  if (op.hasInput(1))
    scales = op.listInput(1);
  else if (op.opset() < 7)
    scales = {1.0, 1.0, op.attr<double>("height_scale"), op.attr<double>("width_scale")};
  else
    scales = std::ranges::to<Exprs>(op.attr<Reals>("scales"));
  return Resampler(op).run(byScales(op, axisRange(0, op.input(0).rank()), scales));
}

Value importResize(OpContext &op) {
  if (op.opset() < 11)
    return importUpsample(op);
  const size_t rank = op.input(0).rank();
  const std::optional<Ints> listed = op.findAttr<Ints>("axes");
  const Axes axes = listed ? toAxes(*listed, rank) : axisRange(0, rank);
  // Until opset 13 an input was left out by making it empty.
  const auto list = [&](size_t position) {
    return op.hasInput(position) ? op.listInput(position) : Exprs{};
  };
  const Exprs crop = list(1), scales = list(2);
  op.require(scales.empty() || list(3).empty(), "it has both scales and sizes");
  Stretches stretches =
      list(3).empty() ? byScales(op, axes, scales) : bySizes(op, axes, op.shapeInput(3));

  Resampler resampler(op);
  if (resampler.crops()) {
    op.require(crop.size() == 2 * axes.size(), "the roi needs a start and an end for each axis");
    for (size_t i = 0; i < axes.size(); ++i) {
      stretches[i].cropStart = real(crop[i]);
      stretches[i].cropEnd = real(crop[axes.size() + i]);
    }
  }
  return resampler.run(stretches);
}

} // namespace

Operators resizeOperators() { return {{"Resize", importResize}, {"Upsample", importUpsample}}; }

} // namespace modelc
