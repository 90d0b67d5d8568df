#include "onnx/ops/standard/quantization.h"

#include "ir/tensor/onnx_types.h"
#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/convolution.h"
#include "onnx/ops/standard/formulas.h"
#include "onnx/ops/standard/matmul.h"

namespace modelc {
namespace {

/// The scale or zero point, given as an input, for the element `at` of a tensor of `shape`. There
/// is one for the whole tensor, one per position along `axis`, or one per block along it.
Expr parameter(OpContext &op, size_t input, const Shape &shape, const Indices &at, int64_t axis,
               int64_t blockSize = 0) {
  if (!op.hasInput(input))
    return 0;
  if (op.input(input).size().is(1) && blockSize == 0)
    return op.scalarInput(input);
  op.require(blockSize >= 0, "the block size is negative");
  const size_t along = toAxis(axis, shape.size());
  constexpr std::string_view role = "scale or zero point";
  if (blockSize == 0)
    return op.inputOfShape(input, {shape[along]}, role)({at[along]});
  const Shape blocks = replaced(shape, along, ceilDiv(shape[along], blockSize));
  return op.inputOfShape(input, blocks, role)(replaced(at, along, at[along] / blockSize));
}

/// For QuantizeLinear and DequantizeLinear, whose attributes give the axis and the block size.
Expr parameter(OpContext &op, size_t input, const Indices &at) {
  return parameter(op, input, op.input(0).shape(), at, op.attr("axis", 1),
                   op.attr("block_size", 0));
}

DType typeAttribute(const OpContext &op, std::string_view name, DType fallback) {
  return op.attr(name, 0) == 0 ? fallback : toDType(op.attr<int64_t>(name));
}

/// Also recognizes a tensor of zeros, which symmetric weights often have as their zero points.
bool isAlwaysZero(const Expr &e) {
  const Expr &stored = e.op() == Op::Cast ? e.operand(0) : e;
  const Tensor *constant = stored.op() == Op::Load ? stored.source().constant() : nullptr;
  const auto isZero = [](std::byte bits) { return bits == std::byte{0}; };
  return constant ? std::ranges::all_of(constant->heldBytes(), isZero) : e.is(0);
}

Expr centered(const Expr &x, const Expr &zeroPoint) {
  const DType type = isFloat(x.dtype()) ? DType::Float32 : DType::Int32;
  return isAlwaysZero(zeroPoint) ? cast(type, x) : cast(type, x) - cast(type, zeroPoint);
}

/// The type that a scale stands for, which decides the precision unless an attribute does.
DType realType(const Value &scale) {
  if (scale.dtype() == DType::Float8E8M0)
    return DType::Float32;
  return isFloat(scale.dtype()) ? scale.dtype() : DType::Float64;
}

Value importQuantizeLinear(OpContext &op) {
  const Value x = op.input(0);
  const DType type =
      typeAttribute(op, "output_dtype", op.hasInput(2) ? op.input(2).dtype() : DType::UInt8);
  const DType precision = typeAttribute(op, "precision", realType(op.input(1)));
  op.require((isInteger(type) || formatOf(type)) && isFloat(precision),
             "it cannot divide in {} and quantize to {}", precision, type);
  const bool saturates = op.flag("saturate", true);
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr quotient = cast(precision, x(at)) / cast(precision, parameter(op, 1, at));
    const Expr zeroPoint = parameter(op, 2, at);
    if (isInteger(type))
      return quantize(type, quotient, zeroPoint);
    const Expr shifted = widen(quotient) + cast(arithmeticType(precision), zeroPoint);
    return saturates ? saturate(type, shifted) : cast(type, shifted);
  });
}

Value importDequantizeLinear(OpContext &op) {
  const Value x = op.input(0);
  if (x.dtype() != DType::Int32)
    op.forbidFolding(); // Folding would store the weight dequantized, and so larger.
  const DType type = typeAttribute(op, "output_dtype", realType(op.input(1)));
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr unscaled = cast(DType::Float32, centered(x(at), parameter(op, 2, at)));
    return cast(type, unscaled * widen(parameter(op, 1, at)));
  });
}

/// The least and the greatest element. Each row's are found first: threads can share that, and a
/// normalization does it on its way.
Values findRange(OpContext &op, const Value &x) {
  constexpr int64_t shortestRow = 16;
  const auto extremes = [](const Expr &low, const Expr &high) {
    return std::vector{Accumulator::of(Op::Min, low, "low"),
                       Accumulator::of(Op::Max, high, "high")};
  };
  Shape rows = x.shape(), row;
  while (!rows.empty() && provably(product(row) < shortestRow)) {
    row.insert(row.begin(), rows.back());
    rows.pop_back();
  }
  Values ofRows = op.reduce(rows, row, [&](const Indices &at, const Indices &within) {
    return extremes(x(concat(at, within)), x(concat(at, within)));
  });
  if (rows.empty())
    return ofRows;
  return op.reduce({}, rows, [&](const Indices &, const Indices &at) {
    return extremes(ofRows[0](at), ofRows[1](at));
  });
}

Values importDynamicQuantizeLinear(OpContext &op) {
  const Value x = op.input(0);
  const Values range = findRange(op, x);
  const Expr low = min(range[0]({}), 0), high = max(range[1]({}), 0);
  // Any scale will do for a tensor of zeros, except 0.
  const Value scale =
      op.map({}, [&](const Indices &) { return select(equal(low, high), 1, (high - low) / 255); });
  const Value zeroPoint =
      op.map({}, [&](const Indices &) { return quantize(DType::UInt8, -low / scale({}), 0); });
  const Value y = op.map(x.shape(), [&](const Indices &at) {
    return quantize(DType::UInt8, x(at) / scale({}), zeroPoint({}));
  });
  return {y, scale, zeroPoint};
}

/// A matrix's scale or zero point, in a shape that broadcasts to it. A vector has one entry per row
/// of the left matrix, or per column of the right one.
Value matrixParameter(OpContext &op, size_t input, bool isLeft) {
  const Value given = op.input(input);
  if (given.size().is(1))
    return op.reshape(given, {});
  return isLeft && given.rank() == 1 ? op.reshape(given, {given.size(), 1}) : given;
}

Value centeredMatrix(OpContext &op, size_t input, size_t zeroPointInput, bool isLeft) {
  const Value x = op.input(input);
  if (!op.hasInput(zeroPointInput))
    return op.convert(DType::Int32, x);
  const Value zeroPoint = matrixParameter(op, zeroPointInput, isLeft);
  requireBroadcastsTo(op, zeroPoint, x.shape());
  return op.pointwise({x, zeroPoint}, [](const Exprs &in) { return centered(in[0], in[1]); });
}

Value importMatMulInteger(OpContext &op) {
  const Value a = centeredMatrix(op, 0, 2, true), b = centeredMatrix(op, 1, 3, false);
  return multiplyMatrices(op, a, b);
}

/// For QLinearMatMul and QLinearConv: from a sum of products of the two operands to the output.
Expr requantize(OpContext &op, const Expr &sum, const Expr &leftScale, const Expr &rightScale) {
  const Expr factor = widen(leftScale) * widen(rightScale) / widen(op.scalarInput(6));
  return quantize(op.input(7).dtype(), cast(DType::Float32, sum) * factor, op.scalarInput(7));
}

Value importQLinearMatMul(OpContext &op) {
  for (const size_t quantized : {0, 3, 7})
    op.require(isInteger(op.input(quantized).dtype()), "modelc does not implement it for {}",
               op.input(quantized).dtype());
  const Value a = centeredMatrix(op, 0, 2, true), b = centeredMatrix(op, 3, 5, false);
  const Values terms{multiplyMatrices(op, a, b), matrixParameter(op, 1, true),
                     matrixParameter(op, 4, false)};
  requireBroadcastsTo(op, terms[1], terms[0].shape());
  requireBroadcastsTo(op, terms[2], terms[0].shape());
  return op.pointwise(terms, [&](const Exprs &in) { return requantize(op, in[0], in[1], in[2]); });
}

/// Takes the positions of the filter and of the two zero points among the inputs. Padding the
/// centered image with zeros pads the quantized one with its zero point, as it should.
Value convolveCentered(OpContext &op, size_t filter, size_t imageZero, size_t filterZero) {
  const Value x = op.input(0), w = op.input(filter);
  const Value image = op.map(x.shape(), [&](const Indices &at) {
    return centered(x(at), op.hasInput(imageZero) ? op.scalarInput(imageZero) : 0);
  });
  return convolve(op, image, op.map(w.shape(), [&](const Indices &at) {
    return centered(w(at), parameter(op, filterZero, w.shape(), at, 0));
  }));
}

Value importConvInteger(OpContext &op) { return convolveCentered(op, 1, 2, 3); }

Value importQLinearConv(OpContext &op) {
  const Value sums = convolveCentered(op, 3, 2, 5);
  const Value bias = op.inputOfShape(8, {sums.shape()[1]}, "bias");
  return op.map(sums.shape(), [&](const Indices &at) {
    const Expr sum = bias.defined() ? sums(at) + bias({at[1]}) : sums(at);
    return requantize(op, sum, op.scalarInput(1), parameter(op, 4, sums.shape(), at, 1));
  });
}

} // namespace

Expr quantize(DType type, const Expr &quotient, const Expr &zeroPoint) {
  const Expr rounded = unary(Op::Round, widen(quotient));
  return saturate(type, rounded + cast(rounded.dtype(), zeroPoint));
}

Operators quantizationOperators() {
  return {
      {"ConvInteger", importConvInteger},
      {"DequantizeLinear", importDequantizeLinear},
      {"DynamicQuantizeLinear", importDynamicQuantizeLinear},
      {"MatMulInteger", importMatMulInteger},
      {"QLinearConv", importQLinearConv},
      {"QLinearMatMul", importQLinearMatMul},
      {"QuantizeLinear", importQuantizeLinear},
  };
}

} // namespace modelc
