#include "cpu/conv/conv_cost.h"

#include "cpu/gemm/register_tile.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

/// What one core draws from main memory.
constexpr double streamedBytesPerCycle = 4;
/// tilesFor() caps the rows that it counts, so it is asked about a part, and its cost is scaled up.
constexpr double mostSampledRows = 1 << 12;

} // namespace

int64_t expectedSide(const Expr &extent) {
  return statedValue(extent).value_or(assumed::imageSide);
}

double cyclesPerTap(const ConvAxes &roles, double pixels, VectorUnit unit) {
  const double rows = pixels * statedValue(roles.sample.extent()).value_or(assumed::batch);
  const int64_t filters = *roles.filter.extent().asInteger();
  const auto sample = static_cast<int64_t>(std::clamp<double>(rows, 1, mostSampledRows));
  const double multiplying = rows / sample * cheapest(tilesFor(sample, filters, unit)).cost;
  const double streaming = filters * sizeof(float) / streamedBytesPerCycle;
  return *pointCount({roles.group, roles.channel}).asInteger() * std::max(multiplying, streaming);
}

double directCycles(const ConvAxes &roles, VectorUnit unit) {
  double pixels = 1;
  for (const Expr &pixel : roles.pixels)
    pixels *= expectedSide(pixel.extent());
  return *pointCount(roles.taps).asInteger() * cyclesPerTap(roles, pixels, unit);
}

} // namespace modelc::cpu
