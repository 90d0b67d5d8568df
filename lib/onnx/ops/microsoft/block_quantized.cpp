// Weights of 2, 4 or 8 bits, with a scale and a zero point for each block of them.
#include "onnx/import/axes.h"
#include "onnx/ops/microsoft/families.h"
#include "support/text.h"

#include <bit>

namespace modelc::microsoft {
namespace {

/// The accuracy_level at which activations may be rounded to int8.
constexpr int64_t int8Accuracy = 4;
constexpr int64_t largestInt8 = 127;

int64_t bitsOf(OpContext &op) {
  const int64_t bits = op.attr("bits", 4);
  op.require(bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8, not {}", bits);
  return bits;
}

int64_t checkedBlockSize(OpContext &op, int64_t size) {
  op.require(size >= 16 && size <= largestExtent && std::has_single_bit<uint64_t>(size),
             "block_size must be a power of 2 and at least 16, not {}", size);
  return size;
}

/// Files give these tensors several shapes, so only the number of elements counts.
Value inputAs(OpContext &op, size_t position, const Shape &shape, std::string_view role) {
  const Value x = op.input(position);
  op.require(equal(x.size(), product(shape)), "the {} '{}' must have shape {}, not {}", role,
             printable(x.name()), toString(shape), toString(x.shape()));
  return op.reshape(x, shape);
}

/// The unsigned numbers that are packed along the last axis of a tensor of bytes.
Value fieldsOf(OpContext &op, const Value &bytes, int64_t bits) {
  const int64_t perByte = 8 / bits;
  const DType type = bits == 2 ? DType::UInt2 : bits == 4 ? DType::UInt4 : DType::UInt8;
  const size_t last = bytes.rank() - 1;
  const Shape shape = replaced(bytes.shape(), last, bytes.shape()[last] * perByte);
  if (const Tensor *constant = bytes.constant())
    return {bytes.name(), Tensor::fromPacked(type, *staticExtents(shape), *constant)};
  return op.map(shape, [&](const Indices &at) {
    const Expr shift = cast(DType::UInt8, at[last] % perByte * bits);
    return (bytes(replaced(at, last, at[last] / perByte)) >> shift) & ((1 << bits) - 1);
  });
}

Expr dequantize(const Expr &number, const Expr &zeroPoint, const Expr &scale) {
  const DType type =
      isFloat(number.dtype()) || isFloat(zeroPoint.dtype()) ? DType::Float32 : DType::Int32;
  const Expr centered =
      zeroPoint.is(0) ? cast(type, number) : cast(type, number) - cast(type, zeroPoint);
  return cast(DType::Float32, centered) * widen(scale);
}

/// The elements of `x` once each block along its last axis has been rounded to int8, with the scale
/// that its largest element needs.
Builder::Element roundedToInt8(OpContext &op, const Value &x, int64_t blockSize) {
  const size_t last = x.rank() - 1;
  const Shape blocks = replaced(x.shape(), last, ceilDiv(x.shape()[last], blockSize));
  const auto element = [&](const Indices &block, const Expr &within) {
    const Expr k = block[last] * blockSize + within;
    return guarded(k < x.shape()[last], widen(x(replaced(block, last, k))), 0);
  };
  const Value peaks =
      op.reduce(Op::Max, blocks, {blockSize},
                [&](const Indices &at, const Indices &k) { return abs(element(at, k[0])); });
  const Value scales = op.map(blocks, [&](const Indices &at) { return peaks(at) / largestInt8; });
  const Value numbers = op.map(concat(blocks, {blockSize}), [&](const Indices &at) {
    const Indices block = take(at, blocks.size());
    const Expr factor = select(equal(peaks(block), 0), 0, largestInt8 / peaks(block));
    const Expr rounded = unary(Op::Round, element(block, at.back()) * factor);
    return cast(DType::Int8, clamp(rounded, -largestInt8, largestInt8));
  });
  return [=](const Indices &at) {
    const Indices block = replaced(at, last, at[last] / blockSize);
    return dequantize(numbers(concat(block, {at[last] % blockSize})), 0, scales(block));
  };
}

Value importMatMulNBits(OpContext &op) {
  enum Input : uint8_t { A, B, Scales, ZeroPoints, BlockNumbers, Bias };
  op.require(!op.flag("weight_prepacked"), "its weights are packed for ONNX Runtime's GPU kernels");
  const int64_t depth = op.attr<int64_t>("K"), columns = op.attr<int64_t>("N"), bits = bitsOf(op);
  const int64_t blockSize = checkedBlockSize(op, op.attr<int64_t>("block_size"));
  op.require(std::min(depth, columns) > 0 && std::max(depth, columns) <= largestExtent,
             "K and N cannot be {} and {}", depth, columns);
  const Value a = op.inputOfRankAtLeast(A, 1);
  const size_t last = a.rank() - 1;
  op.require(equal(a.shape()[last], depth), "K is {}, but the rows of '{}' have length {}", depth,
             printable(a.name()), a.shape()[last]);

  const Expr blocks = ceilDiv(depth, blockSize);
  const Value weights =
      fieldsOf(op, inputAs(op, B, {columns, blocks * blockSize * bits / 8}, "weights"), bits);
  const Value scales = inputAs(op, Scales, {columns, blocks}, "scales");
  const bool hasRealZeroPoints = op.hasInput(ZeroPoints) && isFloat(op.input(ZeroPoints).dtype());
  Value zeroPoints;
  if (hasRealZeroPoints)
    zeroPoints = inputAs(op, ZeroPoints, {columns, blocks}, "zero points");
  else if (op.hasInput(ZeroPoints))
    zeroPoints = fieldsOf(
        op, inputAs(op, ZeroPoints, {columns, ceilDiv(blocks * bits, 8)}, "zero points"), bits);
  const Value numbers = op.hasInput(BlockNumbers) ? op.inputOfRank(BlockNumbers, 1) : Value();
  if (numbers.defined())
    op.require(numbers.size() >= depth, "g_idx has {} entries, but K is {}", numbers.size(), depth);

  // Rounding only pays where the products can then be summed in integers.
  const bool rounds =
      op.attr("accuracy_level", 0) == int8Accuracy && !hasRealZeroPoints && !numbers.defined();
  const Builder::Element activation = rounds ? roundedToInt8(op, a, blockSize) : a;
  const Shape shape = replaced(a.shape(), last, columns);
  const Value sums = op.matMul(
      shape, {depth},
      [&](const Indices &at, const Indices &k) { return activation(replaced(at, last, k[0])); },
      [&](const Indices &at, const Indices &k) {
        const Indices block{at[last], numbers.defined()
                                          ? op.checkedIndex(numbers, numbers(k), blocks, 1)
                                          : k[0] / blockSize};
        return dequantize(weights({at[last], k[0]}),
                          zeroPoints.defined() ? zeroPoints(block) : 1 << (bits - 1),
                          scales(block));
      });
  const Value bias = op.inputOfShape(Bias, {columns}, "bias");
  if (!bias.defined())
    return op.convert(a.dtype(), sums);
  return op.map(shape, [&](const Indices &at) {
    return cast(a.dtype(), sums(at) + widen(bias({at[last]})));
  });
}

Value importGatherBlockQuantized(OpContext &op) {
  enum Input : uint8_t { Data, Positions, Scales, ZeroPoints };
  const Value given = op.inputOfRankAtLeast(Data, 1), positions = op.input(Positions);
  const size_t axis = toAxis(op.attr("gather_axis", 0), given.rank());
  const size_t blocked = toAxis(op.attr("quantize_axis", 1), given.rank());
  const bool holdsBytes = given.dtype() == DType::UInt8;
  const int64_t bits = holdsBytes ? bitsOf(op) : 0;
  const auto numbersIn = [&](const Value &x) { return holdsBytes ? fieldsOf(op, x, bits) : x; };
  const Value data = numbersIn(given), scales = op.inputOfRank(Scales, data.rank());

  const int64_t stated = op.attr("block_size", 128);
  const Expr blockSize = stated == 0 && isFloat(data.dtype()) ? max(data.shape()[blocked], 1)
                                                              : checkedBlockSize(op, stated);
  Shape blocks = replaced(data.shape(), blocked, ceilDiv(data.shape()[blocked], blockSize));
  for (size_t i = 0; i < blocks.size(); ++i)
    if (isFloat(data.dtype()) && i != blocked && scales.shape()[i].is(1))
      blocks[i] = 1;
  op.inputOfShape(Scales, blocks, "scales");
  const Shape packedBlocks =
      holdsBytes ? replaced(blocks, blocks.size() - 1, ceilDiv(blocks.back() * bits, 8)) : blocks;
  const Value zeroPoints = op.hasInput(ZeroPoints)
                               ? numbersIn(op.inputOfShape(ZeroPoints, packedBlocks, "zero points"))
                               : Value();

  const Expr &extent = data.shape()[axis];
  const Shape shape =
      concat(take(data.shape(), axis), positions.shape(), drop(data.shape(), axis + 1));
  return op.map(shape, [&](const Indices &at) {
    const Expr position = positions(take(drop(at, axis), positions.rank()));
    const Expr row = op.checkedIndex(positions, fromEnd(cast(DType::Index, position), extent),
                                     extent, product(shape));
    const Indices source = concat(take(at, axis), {row}, drop(at, axis + positions.rank()));
    const Indices block = replaced(source, blocked, source[blocked] / blockSize);
    const Expr zeroPoint = zeroPoints.defined() ? zeroPoints(block) : (1 << bits) / 2;
    return cast(scales.dtype(), dequantize(data(source), zeroPoint, scales(block)));
  });
}

} // namespace

ContribOperators blockQuantizedOperators() {
  return {
      {{"com.microsoft.GatherBlockQuantized", importGatherBlockQuantized},
       {"data: Q, indices: I, scales: T, zero_points?: Q", "output",
        "bits?: int, block_size?: int, gather_axis?: int, quantize_axis?: int",
        "Q: int4 uint4 uint8 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz float4e2m1, "
        "I: int32 int64, T: float16 bfloat16 float"}},
      {{"com.microsoft.MatMulNBits", importMatMulNBits},
       {"A: T, B: uint8, scales: T, zero_points?: Z, g_idx?: int32, bias?: T", "Y",
        "K: int, N: int, accuracy_level?: int, bits?: int, block_size: int, weight_prepacked?: int",
        "T: float16 bfloat16 float, Z: uint8 float16 bfloat16 float"}},
  };
}

} // namespace modelc::microsoft
