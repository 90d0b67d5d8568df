#include "fusion/precision.h"

#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/tensor/float_format.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace modelc {
namespace {

constexpr float largestFloat16 = 65504;
constexpr float smallestNormalFloat16 = 0x1p-14;

bool isPadded(const Expr &operand) {
  return operand.op() == Op::Select && operand.operand(2) == cast(DType::Float32, 0);
}

bool isCastFrom(DType type, const Expr &operand) {
  return operand.op() == Op::Cast && operand.operand(0).dtype() == type;
}

bool isWidenedFrom(DType type, const Expr &operand) {
  if (isPadded(operand))
    return isWidenedFrom(type, operand.operand(1));
  if (operand.op() == Op::Select)
    return isWidenedFrom(type, operand.operand(1)) && isWidenedFrom(type, operand.operand(2));
  return isCastFrom(type, operand);
}

float largestMagnitudeIn(const Tensor &floats) {
  const std::span<const std::byte> bytes = floats.bytes();
  float largest = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    float element = 0;
    std::memcpy(&element, &bytes[offset], sizeof element);
    largest = std::max(largest, std::abs(element));
  }
  return largest;
}

/// By its type, and less any zero point.
double largestQuantized(const ProductOperand &operand) {
  if (const std::optional<FloatFormat> format = formatOf(operand.stored.dtype()))
    return format->decode(format->largest);
  return isFloat(operand.stored.dtype()) ? std::numeric_limits<float>::max()
                                         : (1 << operand.bits()) - 1;
}

/// Roughly the largest magnitude of a float32 constant, or of dequantized bytes.
std::optional<double> magnitudeOf(const Expr &e) {
  const ProductOperand operand = analyzeOperand(e);
  const Expr &stored = operand.stored;
  std::optional<double> magnitude;
  if (operand.isQuantized)
    magnitude = largestQuantized(operand);
  else if (stored.isConstant() && isFloat(stored.dtype()))
    magnitude = std::abs(stored.scalar().real());
  else if (stored.op() == Op::Load && stored.source().constant() &&
           stored.dtype() == DType::Float32)
    magnitude = largestMagnitudeIn(*stored.source().constant());
  for (const Expr &scale : operand.scales) {
    const std::optional<double> factor = magnitude ? magnitudeOf(scale) : std::nullopt;
    magnitude = factor ? std::optional(*magnitude * *factor) : std::nullopt;
  }
  return magnitude;
}

} // namespace

bool PrecisionOptions::keepsInFp32(const Origins &nodes) const {
  return std::ranges::any_of(
      keptInFp32, [&](const std::string &pattern) { return matchesAny(pattern, nodes); });
}

bool suitsFloat16(const Expr &operand) {
  if (operand.op() == Op::Select)
    return suitsFloat16(operand.operand(1)) && suitsFloat16(operand.operand(2));
  const double largest = magnitudeOf(operand).value_or(0);
  return largest == 0 || (largest >= smallestNormalFloat16 && largest <= largestFloat16);
}

std::optional<Precision> ownPrecision(const Product &product) {
  for (const Precision own : {Precision::Fp16, Precision::Bf16})
    if (isWidenedFrom(storedType(own), product.lhs) && isWidenedFrom(storedType(own), product.rhs))
      return own;
  return std::nullopt;
}

Expr withoutRounding(const Expr &e) {
  return rewrite(e, [](const Expr &part) {
    if (part.op() == Op::Fence)
      return part.operand(0);
    if (part.op() != Op::Cast || part.dtype() != DType::Float32 || part.operand(0).op() != Op::Cast)
      return part;
    const Expr &between = part.operand(0), &original = between.operand(0);
    return isHalf(between.dtype()) && original.dtype() == DType::Float32 ? original : part;
  });
}

Expr storedAs(Precision precision, const Expr &operand) {
  const DType type = storedType(precision);
  return isHalf(type) ? narrowedTo(type, operand) : operand;
}

Expr roundedTo(Precision precision, const Expr &operand) {
  if (precision != Precision::Tf32)
    return storedAs(precision, operand);
  constexpr int droppedBits = 13;
  const Expr bits = bitcast(DType::UInt32, operand) + (1 << (droppedBits - 1));
  return select(isNaN(operand), std::nan(""),
                bitcast(DType::Float32, (bits >> droppedBits) << droppedBits));
}

} // namespace modelc
