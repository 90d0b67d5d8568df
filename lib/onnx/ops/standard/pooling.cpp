#include "onnx/import/operators.h"
#include "onnx/ops/standard/rows.h"
#include "onnx/ops/standard/sliding.h"

#include <algorithm>

namespace modelc {
namespace {

/// A window up to this size keeps its fixed number of taps, so that it can be unrolled.
constexpr int64_t largestWholeWindow = 16;

/// How many taps of each window are visited: no more than can lie inside the image.
Expr visitedTaps(const Slide &slide) {
  const Expr taps = min(slide.kernel, ceilDiv(slide.input, slide.dilation));
  return taps.isConstant() || !provably(slide.kernel <= largestWholeWindow) ? taps : slide.kernel;
}

/// The windows that a pool slides over an image [N, C, spatial...].
struct Pool {
  explicit Pool(OpContext &op)
      : image(op.inputOfRankAtLeast(0, 3)),
        slides(slideOver(op, drop(image.shape(), 2), toShape(op.attr<Ints>("kernel_shape")),
                         Overhang::Allowed)),
        shape(concat(take(image.shape(), 2), extentsOf(slides, &Slide::output))) {
    std::ranges::transform(slides, std::back_inserter(visited), visitedTaps);
  }

  /// The tap that one iteration visits for the result `at`. Taps that are skipped lie in the
  /// padding.
  Tap tap(const Indices &at, Indices iteration) const {
    for (size_t i = 0; i < slides.size(); ++i) {
      const Slide &slide = slides[i];
      const Expr beforeImage = ceilDiv(-slide.position(at[i + 2], 0), slide.dilation);
      if (visited[i] != slide.kernel)
        iteration[i] = iteration[i] + clamp(beforeImage, 0, slide.kernel - visited[i]);
    }
    return windowTap(slides, drop(at, 2), iteration);
  }

  /// An element of the window for the result `at`, or `padding`.
  Expr element(const Indices &at, const Indices &iteration, const Expr &padding) const {
    const auto [position, isInside] = tap(at, iteration);
    return guarded(isInside, widen(image(concat(take(at, 2), position))), padding);
  }

  Value image;
  Slides slides;
  Shape shape;
  /// How many taps are visited along each axis.
  Shape visited;
};

/// Where in the whole image each window first has its maximum.
Value maximumPositions(OpContext &op, const Pool &pool, const Value &maxima) {
  const bool isColumnMajor = op.flag("storage_order");
  const Shape spatial = drop(pool.image.shape(), 2);
  const auto body = [&](const Indices &at, const Indices &tap) {
    const auto [position, isInside] = pool.tap(at, tap);
    const Expr offset = isColumnMajor ? flatten({position.rbegin(), position.rend()},
                                                {spatial.rbegin(), spatial.rend()})
                                      : flatten(position, spatial);
    const Expr here = flatten(take(at, 2), take(pool.shape, 2)) * product(spatial) + offset;
    const Expr element = pool.element(at, tap, 0), found = variable("found", DType::Int64);
    const Expr isFirst = isInside & (found < 0) & (equal(element, maxima(at)) | isNaN(element));
    return std::vector{Accumulator{found, -1, select(isFirst, cast(DType::Int64, here), found)}};
  };
  return op.reduce(pool.shape, pool.visited, body)[0];
}

Values importMaxPool(OpContext &op) {
  const Pool pool(op);
  const DType type = arithmeticType(pool.image.dtype());
  const Value maxima =
      op.reduce(Op::Max, pool.shape, pool.visited, [&](const Indices &at, const Indices &tap) {
        return pool.element(at, tap, constant(type, lowestValue(type)));
      });
  return {op.convert(pool.image.dtype(), maxima),
          op.wantsOutput(1) ? maximumPositions(op, pool, maxima) : Value()};
}

/// How many taps of a window lie in [low, high).
Expr tapsBetween(const Slide &slide, const Expr &window, const Expr &low, const Expr &high) {
  const auto tapsBelow = [&](const Expr &limit) {
    return clamp(ceilDiv(limit - slide.position(window, 0), slide.dilation), 0, slide.kernel);
  };
  return tapsBelow(high) - tapsBelow(low);
}

Value importAveragePool(OpContext &op) {
  const Pool pool(op);
  const bool countsPadding = op.flag("count_include_pad");
  // The part of a window beyond the padding is not counted, except in this case, as in ONNX
  // Runtime.
  const bool countsWholeWindow = countsPadding && !op.flag("ceil_mode") && op.opset() < 19;
  const Value sums =
      op.reduce(Op::Add, pool.shape, pool.visited,
                [&](const Indices &at, const Indices &tap) { return pool.element(at, tap, 0); });
  return op.map(pool.shape, [&](const Indices &at) {
    Expr count = 1;
    for (size_t axis = 2; const Slide &slide : pool.slides) {
      const Expr low = countsPadding ? -slide.padBefore : 0;
      const Expr high = countsPadding ? slide.input + slide.padAfter : slide.input;
      count = count * (countsWholeWindow ? slide.kernel : tapsBetween(slide, at[axis], low, high));
      ++axis;
    }
    return cast(pool.image.dtype(), sums(at) / cast(sums.dtype(), count));
  });
}

/// The p-norms, given a function that sums a term over each window.
template <class Summation> Value norms(OpContext &op, const Summation &sumOf) {
  const double p = op.opset() < 2 ? op.attr("p", 2.0) : static_cast<double>(op.attr("p", 2));
  op.require(p > 0, "p must be positive, not {}", p);
  const Value sums =
      sumOf([&](const Expr &x) { return p == 2 ? x * x : binary(Op::Pow, abs(x), p); });
  return op.map(sums.shape(), [&](const Indices &at) {
    return cast(op.input(0).dtype(), p == 2 ? sqrt(sums(at)) : binary(Op::Pow, sums(at), 1 / p));
  });
}

Value importLpPool(OpContext &op) {
  const Pool pool(op);
  return norms(op, [&](const auto &term) {
    return op.reduce(Op::Add, pool.shape, pool.visited, [&](const Indices &at, const Indices &tap) {
      return term(pool.element(at, tap, 0));
    });
  });
}

Rows planesOf(const Value &image) { return {image.shape(), axisRange(2, image.rank()), true}; }

Value importGlobalAveragePool(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const Rows planes = planesOf(x);
  const Value sums = planes.reduce(op, Op::Add, [&](const Indices &at) { return widen(x(at)); });
  return op.map(sums.shape(),
                [&](const Indices &at) { return cast(x.dtype(), planes.mean(sums, at)); });
}

Value importGlobalMaxPool(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const auto element = [&](const Indices &at) { return widen(x(at)); };
  return op.convert(x.dtype(), planesOf(x).reduce(op, Op::Max, element));
}

Value importGlobalLpPool(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  return norms(op, [&](const auto &term) {
    return planesOf(x).reduce(op, Op::Add, [&](const Indices &at) { return term(widen(x(at))); });
  });
}

} // namespace

Operators poolingOperators() {
  return {
      {"AveragePool", importAveragePool},
      {"GlobalAveragePool", importGlobalAveragePool},
      {"GlobalLpPool", importGlobalLpPool},
      {"GlobalMaxPool", importGlobalMaxPool},
      {"LpPool", importLpPool},
      {"MaxPool", importMaxPool},
  };
}

} // namespace modelc
