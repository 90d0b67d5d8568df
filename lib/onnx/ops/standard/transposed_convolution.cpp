#include "onnx/ops/standard/transposed_convolution.h"

#include "ir/expr/typical.h"
#include "onnx/import/axes.h"

#include <ranges>

namespace modelc {
namespace {

/// With fewer filters, a convolution for each phase would leave most of a vector idle.
constexpr int64_t fewestFiltersForPhases = 16;
/// How many more pixels each phase may have than the image, at the cost of multiplying padding.
constexpr double mostGrowthOfPhases = 1.15;

/// A phase is the results that lie a stride apart. They all take the same taps of the filter.
class Phases {
public:
  explicit Phases(const Slides &slides) : slides(slides) {
    for (const Slide &slide : slides) {
      strides.emplace_back(slide.stride);
      pixels.push_back(ceilDiv(slide.input, slide.stride));
      taps.push_back(slide.kernel / slide.stride);
    }
  }

  /// Whether each has as many taps, and about as many pixels as the image.
  bool areAlike() const {
    double growth = 1;
    for (const auto &[slide, extent] : std::views::zip(slides, pixels)) {
      if (slide.dilation != 1 || !provablyDivisible(slide.kernel, slide.stride) ||
          !slide.padBefore.isConstant())
        return false;
      growth *= static_cast<double>(typicalValue(extent)) /
                std::max<int64_t>(typicalValue(slide.output), 1);
    }
    return growth <= mostGrowthOfPhases;
  }

  /// One grouped convolution computes them all, and a view interleaves them (a sub-pixel
  /// convolution).
  Value convolve(OpContext &op, const Value &image, const Value &filter, int64_t groups) const {
    const Expr batch = image.shape()[0], filters = groups * filter.shape()[1];
    const int64_t count = *product(strides).asInteger();
    const Value sums =
        op.conv(concat({batch, count * filters}, pixels), images(op, image),
                filtersOf(op, filter, groups), std::vector<Window>(slides.size()), count * groups);
    const Shape shape = concat({batch, filters}, extentsOf(slides, &Slide::input));
    return op.map(shape, [&](const Indices &at) {
      Indices phase, pixel;
      for (size_t i = 0; i < slides.size(); ++i) {
        phase.push_back(at[2 + i] % strides[i]);
        pixel.push_back(at[2 + i] / strides[i]);
      }
      return sums(concat({at[0], flatten(phase, strides) * filters + at[1]}, pixel));
    });
  }

private:
  /// How far a phase's first result lies from the first tap of the first window.
  Expr distance(const Expr &phase, size_t axis) const {
    return unflatten(phase, strides)[axis] + slides[axis].padBefore;
  }

  /// The image once for each phase, padded as that needs it.
  Value images(OpContext &op, const Value &image) const {
    const Expr channels = image.shape()[1];
    Shape shape{image.shape()[0], product(strides) * channels};
    for (size_t i = 0; i < slides.size(); ++i)
      shape.push_back(pixels[i] + taps[i] - 1);
    return op.map(shape, [&](const Indices &at) {
      Indices source{at[0], at[1] % channels};
      Expr isInside = true;
      for (size_t i = 0; i < slides.size(); ++i) {
        source.push_back(at[2 + i] + distance(at[1] / channels, i) / strides[i] - (taps[i] - 1));
        isInside = isInside & isWithin(source.back(), slides[i].output);
      }
      return guarded(isInside, image(source), 0);
    });
  }

  /// Each phase's taps, in reverse.
  Value filtersOf(OpContext &op, const Value &filter, int64_t groups) const {
    const Expr inputs = filter.shape()[0] / groups, outputs = filter.shape()[1];
    const Shape owners{product(strides), groups, outputs};
    return op.map(concat({product(owners), inputs}, taps), [&](const Indices &at) {
      const Indices owner = unflatten(at[0], owners);
      Indices source{owner[1] * inputs + at[1], owner[2]};
      for (size_t i = 0; i < slides.size(); ++i)
        source.push_back(distance(owner[0], i) % strides[i] +
                         (taps[i] - 1 - at[2 + i]) * strides[i]);
      return filter(source);
    });
  }

  const Slides &slides;
  Shape strides, pixels, taps;
};

/// Multiplies each pixel by the whole filter and adds up the overlaps (a product, then col2im).
Value multiplyAndOverlap(OpContext &op, const Value &image, const Value &filter,
                         const Slides &slides, int64_t groups) {
  const Expr batch = image.shape()[0], inputs = filter.shape()[0] / groups;
  const Expr outputs = filter.shape()[1];
  const Shape spatial = drop(image.shape(), 2);
  // With the channels last, the overlaps are added in whole vectors.
  const Shape window = concat(drop(filter.shape(), 2), {outputs});
  const Value windows = op.matMul(
      {groups, batch, product(spatial), product(window)}, {inputs},
      [&](const Indices &at, const Indices &k) {
        return image(concat({at[1], at[0] * inputs + k[0]}, unflatten(at[2], spatial)));
      },
      [&](const Indices &at, const Indices &k) {
        const Indices entry = unflatten(at[3], window);
        return filter(concat({at[0] * inputs + k[0], entry.back()}, take(entry, slides.size())));
      });
  const auto tapOf = [&](const Indices &plane, const Indices &pixel, const Indices &tap) {
    return windows({plane[1] / outputs, plane[0], flatten(pixel, spatial),
                    flatten(concat(tap, {plane[1] % outputs}), window)});
  };
  return addWindows(op, {batch, groups * outputs}, slides, tapOf);
}

} // namespace

Value addWindows(OpContext &op, const Shape &planes, const Slides &slides, const TapOf &tapOf) {
  // Without dilation, only every stride-th tap can fall on a given position.
  Shape steps;
  for (const Slide &slide : slides)
    steps.push_back(slide.dilation == 1 ? ceilDiv(slide.kernel, slide.stride) : slide.kernel);
  const auto term = [&](const Indices &at, const Indices &step) {
    Indices window, tap;
    Expr exists = true;
    for (const auto &[slide, position, n] : std::views::zip(slides, drop(at, 2), step)) {
      const Expr distance = position + slide.padBefore;
      if (slide.dilation == 1) {
        tap.push_back(distance % slide.stride + n * slide.stride);
        window.push_back(distance / slide.stride - n);
        exists = exists & (tap.back() < slide.kernel);
      } else {
        tap.push_back(n);
        window.push_back((distance - n * slide.dilation) / slide.stride);
        exists = exists & equal((distance - n * slide.dilation) % slide.stride, 0);
      }
      exists = exists & isWithin(window.back(), slide.output);
    }
    return guarded(exists, widen(tapOf(take(at, 2), window, tap)), 0);
  };
  return op.reduce(Op::Add, concat(planes, extentsOf(slides, &Slide::input)), steps, term);
}

Value convolveTransposed(OpContext &op, const Value &image, const Value &filter,
                         const Slides &slides, int64_t groups) {
  const Phases phases(slides);
  const bool suitsPhases = staticExtents(filter.shape()) && image.shape()[1].isConstant() &&
                           provably(filter.size() > 0) &&
                           provably(filter.shape()[1] >= fewestFiltersForPhases);
  return suitsPhases && phases.areAlike() ? phases.convolve(op, image, filter, groups)
                                          : multiplyAndOverlap(op, image, filter, slides, groups);
}

} // namespace modelc
