// What to optimize for where a size is dynamic. No result's correctness depends on these values.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

/// What a dynamic dimension is taken to be unless --typical says.
namespace assumed {
/// Wherever nothing below applies: a sentence of middling length.
inline constexpr int64_t extent = 256;
/// For packing the arena, where several dimensions multiply and fixed sizes should still count.
inline constexpr int64_t arenaExtent = 32;
/// A convolution's batch, and the side of an image in the middle of a network.
inline constexpr int64_t batch = 1;
inline constexpr int64_t imageSide = 28;
/// The fewest rows that a GPU's product is tiled for: a short sentence.
inline constexpr int64_t fewRows = 128;
/// A CPU product's rows or columns. Every register tile divides it, so none is favoured by a rest.
inline constexpr int64_t tiledExtent = 840 * 16;
} // namespace assumed

/// No estimate exceeds this. It is more than any memory holds, and thousands of such sizes still
/// add up within 64 bits.
inline constexpr int64_t largestEstimate = int64_t{1} << 48;

/// The same dynamic dimension, of which the user says that it is usually `value`.
Expr withTypicalValue(const Expr &symbol, int64_t value);

/// The value of a size if each dimension has its typical value or, lacking one, is as near to
/// `assumedExtent` as its bounds allow.
int64_t typicalValue(const Expr &size, int64_t assumedExtent = assumed::extent);

/// The same, but nothing if any dimension would have to be assumed.
std::optional<int64_t> statedValue(const Expr &size);

} // namespace modelc
