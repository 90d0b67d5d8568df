// Rounding division of plain integers. Expressions have their own ceilDiv() and roundUp().
#pragma once

#include <cstdint>

namespace modelc {

/// How many pieces cover `extent`, which must not be negative.
constexpr int64_t divideCeil(int64_t extent, int64_t piece) { return (extent + piece - 1) / piece; }

/// The least multiple of `unit` that is at least `amount`.
constexpr int64_t alignTo(int64_t amount, int64_t unit) { return divideCeil(amount, unit) * unit; }

} // namespace modelc
