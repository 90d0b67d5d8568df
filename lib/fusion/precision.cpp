#include "fusion/precision.h"

#include "interpreter/interpreter.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "partition/partition.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace modelc::cuda {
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

/// Roughly the largest magnitude of a float32 constant, or of dequantized bytes.
std::optional<double> magnitudeOf(const Expr &e) {
  if (e.isConstant() && isFloat(e.dtype()))
    return std::abs(e.scalar().real());
  if (e.op() == Op::Load && e.source().constant() && e.dtype() == DType::Float32)
    return largestMagnitudeIn(*e.source().constant());
  if (e.op() != Op::Mul)
    return isDequantization(e) ? std::optional<double>(largestCenteredByte) : std::nullopt;
  const std::optional<double> a = magnitudeOf(e.operand(0)), b = magnitudeOf(e.operand(1));
  return a && b ? std::optional(*a * *b) : std::nullopt;
}

class Narrower {
public:
  Narrower(const std::unordered_set<Value> &boundary, const Options &options)
      : options(options), type(storedType(options.precision)), kept(boundary) {}

  void survey(const FusedStep &step) {
    if (const auto *control = std::get_if<FusedControl>(&step))
      return keep(valuesUsed(*control));
    const auto &kernel = std::get<FusedKernel>(step);
    for (const FusedKernel &part : concat(kernel.feeders, {kernel})) {
      if (isKeptInFp32(kernel.origins, options))
        keepAllOf(part);
      else
        findCandidates(part);
    }
  }

  std::unordered_set<Value> chosen() const {
    std::unordered_set<Value> values = candidates;
    std::erase_if(values, [&](const Value &value) { return kept.contains(value); });
    return values;
  }

private:
  void keep(const Values &values) { kept.insert(values.begin(), values.end()); }

  void keepAllOf(const FusedKernel &kernel) {
    keep(loadedValues(kernel.expressions()));
    for (const Store &store : concat(kernel.stores, kernel.sweptStores))
      kept.insert(store.buffer);
  }

  void findCandidates(const FusedKernel &kernel) {
    for (const Expr &load : collect(kernel.expressions(), Op::Load))
      if (offsetOf(load).readsMemory() && isEmbeddingTable(load))
        candidates.insert(load.source());
    if (precisionOf(kernel, options) != options.precision)
      return;
    for (const Expr &operand : {kernel.matMul->lhs, kernel.matMul->rhs})
      if (operand.op() == Op::Load && !operand.source().constant())
        candidates.insert(operand.source());
  }

  bool isEmbeddingTable(const Expr &load) const {
    const Value &value = load.source();
    return value.constant() && value.dtype() == DType::Float32 && value.rank() == 2 &&
           value.constant()->size() >= smallestEmbeddingTable &&
           (type != DType::Float16 || suitsFloat16(load));
  }

  const Options &options;
  DType type;
  std::unordered_set<Value> kept;
  std::unordered_set<Value> candidates;
};

} // namespace

DType storedType(Precision precision) {
  return precision == Precision::Fp16   ? DType::Float16
         : precision == Precision::Bf16 ? DType::BFloat16
                                        : DType::Float32;
}

bool suitsFloat16(const Expr &operand) {
  if (operand.op() == Op::Select)
    return suitsFloat16(operand.operand(1)) && suitsFloat16(operand.operand(2));
  const double largest = magnitudeOf(operand).value_or(0);
  return largest == 0 || (largest >= smallestNormalFloat16 && largest <= largestFloat16);
}

bool isKeptInFp32(const Origins &nodes, const Options &options) {
  return std::ranges::any_of(
      options.keptInFp32, [&](const std::string &pattern) { return matchesAny(pattern, nodes); });
}

Precision precisionOf(const FusedKernel &kernel, const Options &options) {
  if (!kernel.matMul || kernel.matMul->lhs.dtype() != DType::Float32)
    return Precision::Fp32;
  const auto &[axes, reduced, lhs, rhs] = *kernel.matMul;
  for (const Precision own : {Precision::Fp16, Precision::Bf16})
    if (isWidenedFrom(storedType(own), lhs) && isWidenedFrom(storedType(own), rhs))
      return options.oldestArchitecture >= firstArchitectureWith(own) ? own : Precision::Fp32;
  if (isKeptInFp32(kernel.origins, options))
    return Precision::Fp32;
  return options.precision != Precision::Fp16 || (suitsFloat16(lhs) && suitsFloat16(rhs))
             ? options.precision
             : Precision::Fp32;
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

std::unordered_set<Value> tensorsToNarrow(std::vector<FusedStep> &steps,
                                          const std::unordered_set<Value> &boundary,
                                          const Options &options) {
  if (!isHalf(storedType(options.precision)))
    return {};
  Narrower narrower(boundary, options);
  forEachStepList(steps, [&](const std::vector<FusedStep> &list) {
    for (const FusedStep &step : list)
      narrower.survey(step);
  });
  return narrower.chosen();
}

void narrowStorage(std::vector<FusedStep> &steps, const std::unordered_set<Value> &boundary,
                   const Options &options, Layouts &layouts) {
  const DType type = storedType(options.precision);
  std::unordered_map<Value, Value> replacements;
  for (const Value &value : tensorsToNarrow(steps, boundary, options)) {
    const Exprs axes = makeAxes("i", value.shape());
    replacements[value] = value.constant()
                              ? Value(value.name(), evaluate(Map{axes, cast(type, value(axes))}))
                              : Value(value.name(), type, value.shape());
    layouts.set(replacements[value], layouts.of(value));
  }
  if (replacements.empty())
    return;
  forEachStepList(steps, [&](std::vector<FusedStep> &list) {
    for (FusedStep &step : list)
      if (auto *kernel = std::get_if<FusedKernel>(&step))
        kernel->retype(replacements);
  });
}

} // namespace modelc::cuda
