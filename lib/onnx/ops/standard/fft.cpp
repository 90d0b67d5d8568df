// A length with small factors takes Stockham's passes, one for each factor, which need no bit
// reversal. Any other length becomes a convolution of a power of two, by Bluestein's method.
// The signals are interleaved throughout, so that vectors and GPU threads run across them.
#include "onnx/ops/standard/fft.h"

#include "interpreter/interpreter.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <bit>
#include <numbers>

namespace modelc {
namespace {

/// A pass costs as many products for each element as its radix. Beyond this, Bluestein's three
/// transforms of twice the length cost less.
constexpr int64_t largestRadix = 127;
/// A table of up to 1 MiB is stored with the weights. A longer one is computed in each run.
constexpr int64_t longestStoredTable = 1 << 16;
/// A twiddle factor is computed as a coarse root times a fine one, which saves most sines.
constexpr int64_t fineRoots = 256;
/// Twice the longest axis is below 2 to this power.
constexpr int mostBinaryPasses = 32;

using Sequence = std::function<Complex(const Expr &position)>;

Expr real(const Expr &e) { return cast(DType::Float64, e); }

/// exp(-2πi × power / order). Whole quarter turns are taken out first, so that they are exact.
Complex rootOfUnity(const Expr &power, const Expr &order) {
  const Expr quarters = 4 * power / order % 4;
  const Expr angle = real(4 * power % order) * (std::numbers::pi / 2) / real(order);
  const Expr cos = unary(Op::Cos, angle), sin = unary(Op::Sin, angle);
  const Expr isOdd = equal(quarters % 2, 1), sign = select(quarters < 2, 1.0, -1.0);
  return {select(isOdd, -sin, cos) * sign, select(isOdd, -cos, -sin) * sign};
}

/// Computes each element once.
Sequence tabulate(Builder &builder, const Expr &length, const Sequence &sequence) {
  const auto table = [&](Expr Complex::*part) {
    const Exprs axes = makeAxes("i", {length});
    const Map map{axes, sequence(axes[0]).*part};
    if (length.isConstant() && (length <= longestStoredTable).is(1) &&
        isKnownWhenCompiling(map.value))
      return Value("twiddles", evaluate(map));
    return builder.map({length}, [&](const Indices &at) { return map.at(at); });
  };
  return [re = table(&Complex::re), im = table(&Complex::im)](const Expr &position) {
    return Complex{re({position}), im({position})};
  };
}

Sequence rootsOfUnity(Builder &builder, const Expr &order) {
  const auto root = [&](const Expr &power) { return rootOfUnity(power, order); };
  if (order.isConstant() && (order <= longestStoredTable).is(1))
    return tabulate(builder, order, root);
  const Sequence fine = tabulate(builder, fineRoots, root);
  const Sequence coarse = tabulate(builder, ceilDiv(order, fineRoots),
                                   [&](const Expr &i) { return root(i * fineRoots); });
  return tabulate(builder, order, [&](const Expr &power) {
    return coarse(power / fineRoots) * fine(power % fineRoots);
  });
}

/// The two parts, as tensors of one shape.
struct Planes {
  Value re, im;

  Complex operator()(const Indices &at) const { return {re(at), im(at)}; }
};

Planes mapPlanes(Builder &builder, const Shape &shape,
                 const std::function<Complex(const Indices &)> &element) {
  return {builder.map(shape, [&](const Indices &at) { return element(at).re; }),
          builder.map(shape, [&](const Indices &at) { return element(at).im; })};
}

Planes sumPlanes(Builder &builder, const Shape &shape, int64_t terms,
                 const std::function<Complex(const Indices &, const Expr &)> &term) {
  const Values sums = builder.reduce(shape, {terms}, [&](const Indices &at, const Indices &step) {
    const auto [re, im] = term(at, step[0]);
    return std::vector{Accumulator::of(Op::Add, re, "re"), Accumulator::of(Op::Add, im, "im")};
  });
  return {sums[0], sums[1]};
}

/// The factors of the length, if they are small. Radix 4 is no dearer than two passes of radix 2.
std::optional<std::vector<int64_t>> radicesOf(int64_t length) {
  std::vector<int64_t> radices;
  for (; length % 4 == 0; length /= 4)
    radices.push_back(4);
  for (int64_t factor = 2; factor <= largestRadix; ++factor)
    for (; length % factor == 0; length /= factor)
      radices.push_back(factor);
  return length == 1 ? std::optional(radices) : std::nullopt;
}

/// Between passes, element [k, j × count + signal] is bin k of the transform of those samples whose
/// position is j modulo `stride`. A pass merges `radix` such transforms into one.
Signals mixedRadixPasses(Builder &builder, const Signals &signals, int64_t length,
                         const Expr &count, const Sequence &roots) {
  Planes planes = mapPlanes(builder, {1, length * count}, [&](const Indices &at) {
    return signals(at[1] / count, at[1] % count);
  });
  int64_t bins = 1;
  const std::vector<int64_t> radices = radicesOf(length).value();
  for (const int64_t radix : radices) {
    const int64_t stride = length / bins / radix;
    const Expr width = stride * count;
    planes =
        sumPlanes(builder, {bins * radix, width}, radix, [&](const Indices &at, const Expr &t) {
          return planes({at[0] % bins, t * width + at[1]}) *
                 roots(t * at[0] % (bins * radix) * stride);
        });
    bins *= radix;
  }
  return [planes](const Expr &bin, const Expr &signal) { return planes({bin, signal}); };
}

/// 2 to a power that is only known in the run.
Expr powerOfTwo(const Expr &exponent) {
  Expr result = 1;
  for (int bit = 1; bit <= mostBinaryPasses; bit *= 2)
    result = max(result * select(equal(exponent / bit % 2, 1), int64_t{1} << bit, 1), 1);
  return result;
}

/// The same passes with radix 2, as a loop. Element [k × stride + j, signal] is as above.
Signals binaryPassLoop(Builder &builder, const Signals &signals, const Expr &length,
                       const Expr &count, const Sequence &roots) {
  Expr passes = 0;
  for (int i = 0; i < mostBinaryPasses; ++i)
    passes = passes + select(length > int64_t{1} << i, 1, 0);
  const Shape shape{length, count};
  const auto pass = [&](const Expr &trip, const Values &states) {
    const Planes before{states[0], states[1]};
    const Expr stride = max(length / powerOfTwo(trip + 1), 1);
    const Planes after = sumPlanes(builder, shape, 2, [&](const Indices &at, const Expr &t) {
      const Expr j = at[0] % stride, start = at[0] - j;
      const Expr source = select(2 * start < length, 2 * start, 2 * start - length);
      return before({source + t * stride + j, at[1]}) * roots(t * start);
    });
    return Builder::LoopValues{.states = {after.re, after.im}};
  };
  const Planes first =
      mapPlanes(builder, shape, [&](const Indices &at) { return signals(at[0], at[1]); });
  const Values last = builder.loop(passes, {first.re, first.im}, pass).states;
  return [planes = Planes{last[0], last[1]}](const Expr &bin, const Expr &signal) {
    return planes({bin, signal});
  };
}

/// The least power of two that is at least `size`.
Expr roundUpToPowerOfTwo(const Expr &size) {
  if (size.isConstant())
    return std::bit_ceil(static_cast<uint64_t>(*size.asInteger()));
  Expr result = int64_t{1} << mostBinaryPasses;
  for (int i = mostBinaryPasses; i-- > 0;)
    result = select(size <= int64_t{1} << i, int64_t{1} << i, result);
  return result;
}

/// Since jk = (j² + k² - (k - j)²) / 2, the transform is a convolution with a chirp.
Signals bluestein(Builder &builder, const Signals &signals, const Expr &length, const Expr &count) {
  const Expr padded = roundUpToPowerOfTwo(2 * length - 1);
  const Sequence roots = rootsOfUnity(builder, padded);
  const auto transform = [&](const Signals &given, const Expr &howMany) {
    return padded.isConstant()
               ? mixedRadixPasses(builder, given, *padded.asInteger(), howMany, roots)
               : binaryPassLoop(builder, given, padded, howMany, roots);
  };
  const Sequence chirp = tabulate(builder, length, [&](const Expr &k) {
    return rootOfUnity(k * k % (2 * length), 2 * length);
  });

  const Signals filter = transform(
      [&](const Expr &k, const Expr &) {
        const Expr distance = min(k, padded - k);
        return chirp(distance).conjugate().zeroUnless(distance < length);
      },
      1);
  const Signals spectra = transform(
      [&](const Expr &k, const Expr &signal) {
        return (signals(k, signal) * chirp(k)).zeroUnless(k < length);
      },
      count);
  // The inverse is the forward transform between conjugates.
  const Signals sums =
      transform([&](const Expr &k,
                    const Expr &signal) { return (spectra(k, signal) * filter(k, 0)).conjugate(); },
                count);
  return [sums, chirp, padded](const Expr &bin, const Expr &signal) {
    return sums(bin, signal).conjugate() * chirp(bin) * (1 / real(padded));
  };
}

} // namespace

Signals fourierTransform(Builder &builder, const Signals &signals, const Expr &length,
                         const Expr &count) {
  const std::optional<int64_t> fixed = length.asInteger();
  if (fixed && radicesOf(*fixed))
    return mixedRadixPasses(builder, signals, *fixed, count, rootsOfUnity(builder, length));
  // With no signals the length becomes 1, so that no time goes into tables that nothing reads.
  return bluestein(builder, signals, fixed ? length : max(length * min(count, 1), 1), count);
}

} // namespace modelc
