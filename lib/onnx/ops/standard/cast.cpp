// Conversions between element types.
#include "ir/tensor/onnx_types.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/formulas.h"

#include <limits>

namespace modelc {
namespace {

using Limits = std::numeric_limits<double>;

/// To float8_e8m0, whose values are the powers of two. A plain cast would round down.
Expr toPowerOfTwo(const OpContext &op, const Expr &x) {
  const std::string mode = op.choice("round_mode", {"up", "down", "nearest"});
  const Expr bounded = clamp(abs(x), 0x1p-127, 0x1p127);
  const Expr below = widen(cast(DType::Float8E8M0, bounded));
  const Expr goesUp = mode == "up"        ? bounded > below
                      : mode == "nearest" ? bounded >= below * 1.5
                                          : false;
  const Expr fits = equal(bounded, abs(x)) | op.flag("saturate", true);
  return cast(DType::Float8E8M0,
              select(fits, select(goesUp, below * 2, below), Limits::quiet_NaN()));
}

Expr toSmallFloat(const OpContext &op, DType type, const Expr &x) {
  if (!op.flag("saturate", true))
    return cast(type, x);
  if (op.opset() < 24 && !formatOf(type)->hasNegativeZero()) // Infinity used to become NaN.
    return saturate(type, select(equal(abs(x), Limits::infinity()), Limits::quiet_NaN(), x));
  return saturate(type, x);
}

Value castTo(OpContext &op, DType type) {
  const Value x = op.input(0);
  if (!isFloat(type) || bitWidth(type) != 8)
    return op.convert(type, x);
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr real = cast(DType::Float32, x(at));
    return type == DType::Float8E8M0 ? toPowerOfTwo(op, real) : toSmallFloat(op, type, real);
  });
}

Value importCast(OpContext &op) {
  if (op.opset() < 6)
    throw modelError("unsupported before opset 6, where the type is a string");
  return castTo(op, toDType(op.attr<int64_t>("to")));
}

Value importCastLike(OpContext &op) { return castTo(op, op.input(1).dtype()); }

Value importBitCast(OpContext &op) {
  const Value x = op.input(0);
  const DType type = toDType(op.attr<int64_t>("to"));
  op.require(bitWidth(type) == bitWidth(x.dtype()), "{} and {} differ in width", x.dtype(), type);
  return op.map(x.shape(), [&](const Indices &at) {
    // A boolean is stored as 0 or 1, and any other byte reads as true.
    const Expr bits = x.dtype() == DType::Bool ? cast(DType::UInt8, x(at)) : x(at);
    return type == DType::Bool ? cast(type, bitcast(DType::UInt8, bits)) : bitcast(type, bits);
  });
}

} // namespace

Operators castOperators() {
  return {
      {"BitCast", importBitCast},
      {"Cast", importCast},
      {"CastLike", importCastLike},
  };
}

} // namespace modelc
