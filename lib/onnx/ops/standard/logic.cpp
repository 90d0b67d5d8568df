// Comparisons, and operators on booleans and bits.
#include "onnx/import/broadcast.h"
#include "onnx/import/operators.h"

#include <limits>

namespace modelc {
namespace {

template <Op operation> Value importBinary(OpContext &op) {
  return op.pointwise([](const Expr &a, const Expr &b) { return binary(operation, a, b); });
}

template <Op operation> Value importSwapped(OpContext &op) {
  return op.pointwise([](const Expr &a, const Expr &b) { return binary(operation, b, a); });
}

Value importNot(OpContext &op) {
  return op.pointwise([](const Expr &x) { return !x; });
}

Value importBitShift(OpContext &op) {
  const bool isLeft = op.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return op.pointwise([&](const Expr &x, const Expr &count) {
    return select(count < 8 * byteSize(x.dtype()), isLeft ? x << count : x >> count, 0);
  });
}

Value importIsNaN(OpContext &op) { return op.pointwise(isNaN); }

Value importIsInf(OpContext &op) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const bool negative = op.flag("detect_negative", true);
  const bool positive = op.flag("detect_positive", true);
  return op.pointwise([&](const Expr &x) {
    return (equal(x, -infinity) & negative) | (equal(x, infinity) & positive);
  });
}

Value importWhere(OpContext &op) {
  const Shape shape = broadcastShape(op, op.inputs());
  return op.map(shape, [&](const Indices &at) {
    const auto element = [&](size_t i) {
      return loadBroadcast(op.input(i), shape, at, op.facts());
    };
    return select(element(0), element(1), element(2));
  });
}

} // namespace

Operators logicOperators() {
  return {
      {"And", importBinary<Op::And>},
      {"BitShift", importBitShift},
      {"BitwiseAnd", importBinary<Op::And>},
      {"BitwiseNot", importNot},
      {"BitwiseOr", importBinary<Op::Or>},
      {"BitwiseXor", importBinary<Op::Xor>},
      {"Equal", importBinary<Op::Equal>},
      {"Greater", importSwapped<Op::Less>},
      {"GreaterOrEqual", importSwapped<Op::LessEqual>},
      {"IsInf", importIsInf},
      {"IsNaN", importIsNaN},
      {"Less", importBinary<Op::Less>},
      {"LessOrEqual", importBinary<Op::LessEqual>},
      {"Not", importNot},
      {"Or", importBinary<Op::Or>},
      {"Where", importWhere},
      {"Xor", importBinary<Op::Xor>},
  };
}

} // namespace modelc
