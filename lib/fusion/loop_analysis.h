// What kernel passes and the schedules of every target need to know about Loops.
#pragma once

#include "fusion/fused_kernel.h"

namespace modelc {

/// Drops axes of extent 1, and merges neighbours that every index treats as one.
Loops coalesceAxes(Loops loops);

/// Whether the terms of every reduction may be regrouped, and so be split among lanes or threads.
bool isAssociative(const Loops &loops);

/// Whether memory is contiguous along the reduced axes rather than the others.
bool isContiguousAlongRows(const Loops &loops);
/// Both of those.
bool reducesAlongRows(const Loops &loops);

/// The type in which to keep an accumulator that takes this many terms. A float32 sum that may be
/// long is kept in float64, since its error would grow with its length.
DType accumulatorType(const Accumulator &accumulator, const Expr &terms);

} // namespace modelc
