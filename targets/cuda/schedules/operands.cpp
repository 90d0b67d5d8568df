#include "cuda/schedules/operands.h"

#include "cuda/schedules/access.h"
#include "fusion/precision.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

namespace modelc::cuda {
namespace {

/// The elements in one sector of memory.
int64_t sectorLength(DType type) { return 8 * sectorBytes / bitWidth(type); }

/// A copy of quantized numbers is made in each run, so that the library holds them as they came.
Value copyOf(const Map &map, const Expr &original, std::string_view role, OperandPacker &packer) {
  return analyzeOperand(original).isQuantized ? packer.temporary(map, role)
                                              : packer.store(map, role);
}

Matrix packedFrom(const Matrix &matrix, const Expr &original, std::string_view role,
                  OperandPacker &packer) {
  Matrix result{matrix.batches, matrix.lines, matrix.kAxes, matrix.element};
  const Expr pitch = roundUp(matrix.depth(), sectorLength(matrix.element.dtype()));
  if (pitch != matrix.depth()) {
    const Expr k = axis("padded", pitch);
    result.kAxes = {k};
    result.element =
        guarded(k < matrix.depth(),
                valueAt(matrix.element, matrix.kAxes, unflatten(k, extentsOf(matrix.kAxes))), 0);
  }
  const Exprs axes =
      concat(axesUsed(matrix.element, concat(matrix.batches, matrix.lines)), result.kAxes);
  result.element = copyOf({axes, result.element}, original, role, packer).at(offsetAlong(axes));
  return result;
}

/// A partial im2col of a channels-last image: its last spatial axis becomes the result's, and each
/// pixel's channels become all that the window covers along that axis.
Map foldWidthIntoChannels(const Map &image, const Window &window, const ConvAxes &roles) {
  const size_t width = roles.pixels.size();
  const Expr channels = roles.channel.extent();
  Shape shape = extentsOf(image.axes);
  shape[width] = roles.pixels.back().extent();
  shape.back() = roles.taps.back().extent() * channels;
  const Exprs axes = makeAxes("f", shape);

  Indices source = axes;
  source[width] =
      axes[width] * window.stride + axes.back() / channels * window.dilation - window.padBefore;
  source.back() = axes.back() % channels;
  const Expr inside = (source[width] >= 0) & (source[width] < image.axes[width].extent());
  return {axes, guarded(inside, valueAt(image.value, image.axes, source), 0)};
}

/// The element of a channels-last image at each point of a convolution's axes; 0 in the padding.
Expr gatherWindows(const Value &image, const std::vector<Window> &windows, const ConvAxes &roles) {
  const Indices pixels = indicesAlong(roles.pixels), taps = indicesAlong(roles.taps);
  Indices point = indicesAlong({roles.sample});
  Expr inside = true;
  for (size_t i = 0; i < windows.size(); ++i) {
    const auto &[stride, dilation, padBefore] = windows[i];
    point.push_back(pixels[i] * stride + taps[i] * dilation - padBefore);
    inside = inside & (point.back() >= 0) & (point.back() < image.shape()[i + 1]);
  }
  point = concat(point, indicesAlong({roles.group, roles.channel}));
  return guarded(inside, cast(DType::Float32, image.at(flatten(point, image.shape()))), 0);
}

} // namespace

Expr Matrix::lineCount() const { return pointCount(lines); }
Expr Matrix::depth() const { return pointCount(kAxes); }

Expr Matrix::at(const Expr &batch, const Expr &line, const Expr &k) const {
  return at(batch, unflatten(line, extentsOf(lines)), k);
}

Expr Matrix::at(const Expr &batch, const Indices &line, const Expr &k) const {
  return valueAt(
      element, concat(batches, lines, kAxes),
      concat(unflatten(batch, extentsOf(batches)), line, unflatten(k, extentsOf(kAxes))));
}

Expr Matrix::inPlaceOf(const Exprs &unpaddedAxes) const {
  return kAxes == unpaddedAxes ? element : valueAt(element, kAxes, {offsetAlong(unpaddedAxes)});
}

bool isCopyable(const Matrix &matrix) {
  const int64_t lanes = 8 * wideAccessBytes / bitWidth(matrix.element.dtype());
  const Expr length = matrix.isKMajor ? matrix.depth() : matrix.lineCount();
  if (!provablyDivisible(length, lanes))
    return false;
  const Expr lane = axis("lane", lanes), along = axis("vector", length / lanes) * lanes + lane;
  const Expr across = axis("across", matrix.isKMajor ? matrix.lineCount() : matrix.depth());
  const Expr batch = axis("batch", pointCount(matrix.batches));
  const Expr load =
      matrix.isKMajor ? matrix.at(batch, across, along) : matrix.at(batch, along, across);
  return load.op() == Op::Load && !offsetOf(load).readsMemory() &&
         !predicateOf(load).readsMemory() && !dependsOn(predicateOf(load), lane) &&
         strideOf(offsetOf(load), lane) == 1 && provablyDivisible(offsetOf(load) - lane, lanes);
}

Matrix packed(const Matrix &matrix, std::string_view role, OperandPacker &packer) {
  return packedFrom(matrix, matrix.element, role, packer);
}

std::optional<Matrix> packWeights(Gemm &gemm, Precision precision, OperandPacker &packer) {
  const std::optional<Expr> part = gemm.constantPartOfRhs();
  if (!part)
    return std::nullopt;
  Matrix weights = Matrix::rhsOf(gemm);
  weights.element = part->dtype() == DType::Float32 ? roundedTo(precision, *part) : *part;
  // Embeddings may be read from the same tensor, which a copy would store twice.
  if (byteSize(part->dtype()) == 1 && isCopyable(weights))
    return weights;
  weights = packed(weights, "weights", packer);
  gemm.rhs = substitute(gemm.rhs, {*part}, {cast(part->dtype(), weights.inPlaceOf(gemm.reduced))});
  return weights;
}

void packImage(Gemm &gemm, const Product &conv, OperandPacker &packer) {
  Matrix plain = Matrix::lhsOf(gemm);
  plain.element = storedAs(conv.precision, gemm.lhs);
  if (isCopyable(plain))
    return;

  ConvAxes roles = conv.convAxes();
  std::vector<Window> windows = conv.im2col->windows;
  Map image = channelsLastImage(conv);
  image.value = storedAs(conv.precision, image.value);
  const Expr channels = roles.channel.extent();
  const int64_t sector = sectorLength(image.value.dtype());
  // With few channels, most of a 16-byte load would be padding.
  const bool foldsWidth = provably(channels < sector);
  if (foldsWidth) {
    image = foldWidthIntoChannels(image, std::exchange(windows.back(), {}), roles);
    roles.taps.back() = axis(roles.taps.back().name(), 1);
  }
  const Expr used = image.axes.back().extent();
  roles.channel = axis(roles.channel.name(), roundUp(used, sector));
  const Value copy =
      copyOf(paddedAtEnd(image, roles.channel.extent()), conv.im2col->image.value, "image", packer);

  Indices taps = indicesAlong(roles.taps);
  if (foldsWidth)
    taps.back() = roles.channel / channels;
  const Expr channel = foldsWidth ? roles.channel % channels : roles.channel;
  gemm.lhs = gatherWindows(copy, windows, roles);
  gemm.rhs =
      guarded(roles.channel < used, valueAt(gemm.rhs, gemm.reduced, concat(taps, {channel})), 0);
  gemm.reduced = concat(roles.taps, {roles.channel});
}

Matrix forTensorCores(Matrix matrix, DType type, Precision precision, OperandPacker &packer) {
  const Expr operand = matrix.element;
  const bool isOfBytes = isByte(type);
  const Expr stored = isOfBytes ? narrowedTo(type, operand) : storedAs(precision, operand);
  Matrix inPlace = matrix;
  inPlace.element = stored;
  inPlace.needsRounding = precision == Precision::Tf32;
  if (isOfBytes && stored.op() == Op::Select && stored.operand(1).op() == Op::Load &&
      predicateOf(stored.operand(1)) == stored.operand(0) &&
      collect({stored.operand(2)}, Op::Variable).empty()) {
    inPlace.element = stored.operand(1);
    inPlace.filler = stored.operand(2);
  }
  // No instruction transposes bytes on their way to tensor cores.
  for (const bool isKMajor : {true, isOfBytes}) {
    inPlace.isKMajor = isKMajor;
    if (isCopyable(inPlace))
      return inPlace;
  }

  matrix.element = isOfBytes ? stored : roundedTo(precision, operand);
  const ProductOperand form = analyzeOperand(operand);
  matrix.isComputed = form.isQuantized && form.stored.source().constant();
  return matrix.isComputed ? matrix : packedFrom(matrix, operand, "packed", packer);
}

} // namespace modelc::cuda
