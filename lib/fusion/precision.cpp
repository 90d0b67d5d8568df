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
/// A smaller table may hold coordinates or the like, and saves little.
constexpr int64_t smallestEmbeddingTable = 1 << 20;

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

class Narrower {
public:
  Narrower(std::unordered_set<Value> boundary, const PrecisionOptions &options)
      : options(options), kept(std::move(boundary)) {}

  void survey(const FusedNode &node) {
    if (const auto *control = std::get_if<FusedControl>(&node))
      return keep(valuesUsed(*control));
    const auto &kernel = std::get<FusedKernel>(node);
    if (options.keepsInFp32(kernel.origins))
      return keep(concat(kernel.reads(), kernel.writes()));

    for (const Expr &load : collect(kernel.expressions(), Op::Load))
      if (offsetOf(load).readsMemory() && isEmbeddingTable(load))
        candidates.insert(load.source());
    if (const auto *product = kernel.as<Product>())
      addOperandsOf(*product);
    if (const auto *attention = kernel.as<Attention>()) {
      addOperandsOf(attention->scores);
      addOperandsOf(attention->output);
    }
  }

  std::unordered_set<Value> chosen() const {
    std::unordered_set<Value> values = candidates;
    std::erase_if(values, [&](const Value &value) { return kept.contains(value); });
    return values;
  }

private:
  void keep(const Values &values) { kept.insert(values.begin(), values.end()); }

  void addOperandsOf(const Product &product) {
    for (const Expr &operand : {product.lhs, product.rhs})
      if (product.precision == options.wanted && operand.op() == Op::Load &&
          !operand.source().constant())
        candidates.insert(operand.source());
  }

  bool isEmbeddingTable(const Expr &load) const {
    const Value &value = load.source();
    return value.constant() && value.dtype() == DType::Float32 && value.rank() == 2 &&
           value.constant()->size() >= smallestEmbeddingTable &&
           (options.wanted != Precision::Fp16 || suitsFloat16(load));
  }

  const PrecisionOptions &options;
  std::unordered_set<Value> kept;
  std::unordered_set<Value> candidates;
};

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

Expr storedAs(Precision precision, const Expr &operand) {
  const DType type = storedType(precision);
  if (!isHalf(type))
    return operand;
  if (isPadded(operand))
    return select(operand.operand(0), storedAs(precision, operand.operand(1)), 0);
  return isCastFrom(type, operand) ? operand.operand(0) : cast(type, operand);
}

Expr roundedTo(Precision precision, const Expr &operand) {
  if (precision != Precision::Tf32)
    return storedAs(precision, operand);
  constexpr int droppedBits = 13;
  const Expr bits = bitcast(DType::UInt32, operand) + (1 << (droppedBits - 1));
  return select(isNaN(operand), std::nan(""),
                bitcast(DType::Float32, (bits >> droppedBits) << droppedBits));
}

std::unordered_set<Value> tensorsToNarrow(FusedProgram &program, const PrecisionOptions &options) {
  if (!isHalf(storedType(options.wanted)))
    return {};
  Narrower narrower(program.boundary(), options);
  forEachNodeList(program.nodes, [&](const FusedNodes &list) {
    for (const FusedNode &node : list)
      narrower.survey(node);
  });
  return narrower.chosen();
}

} // namespace modelc
