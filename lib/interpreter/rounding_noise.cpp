#include "interpreter/rounding_noise.h"

#include "interpreter/evaluator.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace modelc {
namespace {

/// The targets keep a longer sum in float64, or add it up in parts.
constexpr int64_t longestPlainSum = 4096;

bool callsMathFunction(const Expr &value) {
  bool found = false;
  // The functions listed before Op::Pow are correctly rounded on every target.
  visit({value}, [&](const Expr &e) { found |= isMathFunction(e.op()) && e.op() >= Op::Pow; });
  return found;
}

/// How many roundings lie behind each result. 0 where every implementation gives the same bits.
int64_t roundingsIn(const Node &node, const Environment &environment) {
  const auto termCount = [&](const Exprs &reduced) {
    return std::min(environment.valueOf(pointCount(reduced)), longestPlainSum);
  };
  const auto isSum = [](const Accumulator &accumulator) {
    return accumulator.isAssociative() && accumulator.combiner() == Op::Add;
  };
  if (const auto *matMul = node.as<MatMul>())
    return termCount(matMul->reduced);
  if (const auto *conv = node.as<Conv>())
    return termCount(conv->asMatMul().reduced);
  if (const auto *reduce = node.as<Reduce>())
    return std::ranges::all_of(reduce->accumulators, isSum) ? termCount(reduce->reduced) : 0;
  return node.as<Map>() && callsMathFunction(node.as<Map>()->value) ? 1 : 0;
}

/// A number in [-1, 1) that depends only on the two words. The mixing is SplitMix64's.
double hashToUnit(uint64_t bits, uint64_t seed) {
  bits += (seed + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return static_cast<double>(std::bit_cast<int64_t>(bits ^ (bits >> 31))) * 0x1p-63;
}

bool looksExact(double value) {
  // All but the first 11 bits of a double's fraction.
  constexpr uint64_t lowBits = (uint64_t{1} << 41) - 1;
  return !std::isfinite(value) || (std::bit_cast<uint64_t>(value) & lowBits) == 0;
}

} // namespace

void RoundingNoise::apply(const Node &node, const Environment &environment,
                          std::span<Tensor> results) const {
  const int64_t roundings = roundingsIn(node, environment);
  for (Tensor &result : results) {
    if (roundings == 0 || (result.dtype() != DType::Float32 && result.dtype() != DType::Float64))
      continue;
    const double ulp = result.dtype() == DType::Float32 ? std::numeric_limits<float>::epsilon()
                                                        : std::numeric_limits<double>::epsilon();
    // The errors of a sum add up like a random walk.
    const double amplitude = std::max(std::sqrt(static_cast<double>(roundings)) * ulp, spacing);
    for (int64_t i = 0; i < result.size(); ++i)
      if (const double value = result.realAt(i); !looksExact(value))
        result.set(
            i, Scalar::ofReal(
                   value * (1 + (amplitude * hashToUnit(std::bit_cast<uint64_t>(value), seed)))));
  }
}

} // namespace modelc
