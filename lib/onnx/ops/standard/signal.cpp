// Fourier transforms, which are computed in float64, and their filter banks.
#include "ir/tensor/onnx_types.h"
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/fft.h"

namespace modelc {
namespace {

Expr real(const Expr &e) { return cast(DType::Float64, e); }

/// A signal's last axis has the real part, and perhaps the imaginary one.
Complex sampleOf(OpContext &op, const Value &signal, const Indices &at) {
  const Expr &parts = signal.shape().back();
  op.require(equal(parts, 1) | equal(parts, 2), "the last axis must have size 1 or 2, not {}",
             parts);
  return {real(signal(concat(at, {0}))), guarded(parts > 1, real(signal(concat(at, {1}))), 0.0)};
}

Expr partOf(const Complex &x, const Expr &part) { return select(equal(part, 0), x.re, x.im); }

Value importDFT(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const size_t axis = toAxis(
      op.hasInput(2) ? op.constantScalar(2) : op.attr("axis", op.opset() < 20 ? 1 : -2), x.rank());
  op.require(axis + 1 < x.rank(), "the last axis holds the parts of each number, not a signal");
  const bool isInverse = op.flag("inverse"), isOneSided = op.flag("onesided");
  // The inverse of a one-sided spectrum is real, and counts twice the bins that have a mirror
  // image.
  const bool givesReal = isInverse && isOneSided;
  const Expr given = x.shape()[axis];
  const Expr length = op.hasInput(1) ? op.scalarIndex(1) : givesReal ? 2 * (given - 1) : given;
  op.require(length > 0, "the length of the transform must be positive, not {}", length);
  const Expr half = length / 2 + 1;
  const Axes inner{axis, x.rank() - 1};
  const Shape others = without(x.shape(), inner);

  // The inverse is the forward transform between conjugates.
  const auto samples = [&](const Expr &n, const Expr &signal) {
    const Complex sample = sampleOf(op, x, inserted(unflatten(signal, others), axis, n)) *
                           select((n > 0) & (2 * n < length) & givesReal, 2.0, 1.0);
    return (isInverse ? sample.conjugate() : sample)
        .zeroUnless((n < given) & (n < (givesReal ? half : length)));
  };
  const Signals spectra = fourierTransform(op, samples, length, product(others));
  Shape shape = replaced(x.shape(), axis, isOneSided && !isInverse ? half : length);
  shape.back() = givesReal ? 1 : 2;
  return op.map(shape, [&](const Indices &at) {
    const Complex sum = spectra(at[axis], flatten(without(at, inner), others));
    return cast(x.dtype(), isInverse ? partOf(sum.conjugate(), at.back()) / real(length)
                                     : partOf(sum, at.back()));
  });
}

Value importSTFT(OpContext &op) {
  // PyTorch exports a real signal without the axis for its parts.
  const Value signal = op.input(0).rank() == 2
                           ? op.reshape(op.input(0), concat(op.input(0).shape(), {1}))
                           : op.inputOfRank(0, 3);
  op.require(op.hasInput(2) || op.hasInput(3), "it needs a window or a frame length");
  const Expr step = op.scalarIndex(1);
  const Expr length = op.hasInput(3) ? op.scalarIndex(3) : op.input(2).size();
  const Value window = op.inputOfShape(2, {length}, "window");
  op.require(step > 0, "the frame step must be positive, not {}", step);
  op.require(length > 0, "the length of the transform must be positive, not {}", length);
  op.require(length <= signal.shape()[1], "a frame of {} is longer than the signal", length);

  const Shape frames{signal.shape()[0], (signal.shape()[1] - length) / max(step, 1) + 1};
  const auto samples = [&](const Expr &n, const Expr &frame) {
    const Indices at = unflatten(frame, frames);
    return sampleOf(op, signal, {at[0], at[1] * step + n}) *
           (window.defined() ? real(window({n})) : 1.0);
  };
  const Signals spectra = fourierTransform(op, samples, length, product(frames));
  const Expr bins = op.flag("onesided", true) ? length / 2 + 1 : length;
  return op.map(concat(frames, {bins, 2}), [&](const Indices &at) {
    return cast(signal.dtype(), partOf(spectra(at[2], flatten(take(at, 2), frames)), at[3]));
  });
}

Value importMelWeightMatrix(OpContext &op) {
  const Expr bands = op.scalarIndex(0);
  const Expr length = op.scalarIndex(1);
  op.require((bands >= 0) & (length >= 0), "the sizes cannot be negative");
  // The mel scale is proportional to log(1 + hertz / 700), and only proportions matter here.
  constexpr double melBreakHertz = 700;
  const auto mel = [&](size_t input) {
    return log(1 + real(op.scalarInput(input)) / melBreakHertz);
  };
  const auto binOfEdge = [&](const Expr &edge) {
    const Expr hertz =
        (exp(mel(3) + (mel(4) - mel(3)) * real(edge) / real(bands + 2)) - 1) * melBreakHertz;
    return floor(real(length + 1) * hertz / real(op.scalarInput(2)));
  };
  const DType type = toDType(op.attr("output_datatype", toOnnxType(DType::Float32)));
  return op.map({length / 2 + 1, bands}, [&](const Indices &at) {
    const Expr bin = real(at[0]);
    const Expr low = binOfEdge(at[1]), peak = binOfEdge(at[1] + 1), high = binOfEdge(at[1] + 2);
    const Expr slope = select(bin < peak, (bin - low) / (peak - low), (high - bin) / (high - peak));
    return cast(type, select(equal(bin, peak), 1, select((bin > low) & (bin < high), slope, 0)));
  });
}

} // namespace

Operators signalOperators() {
  return {
      {"DFT", importDFT, {2}},
      {"MelWeightMatrix", importMelWeightMatrix},
      {"STFT", importSTFT},
  };
}

} // namespace modelc
