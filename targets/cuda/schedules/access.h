// How wide a thread's accesses to global memory are.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cuda {

inline constexpr int warpSize = 32;
inline constexpr int64_t wideAccessBytes = 16;
/// The floats of one such access.
inline constexpr int quad = 4;
/// Of a thread's access. Bytes are widened to be worked on, and 16 would take too many registers.
inline constexpr int64_t mostLanes = 8;
/// With this many threads, each can walk a long way by itself and memory is still kept busy.
inline constexpr int64_t manyThreads = 1 << 16;
/// The unit in which caches and memory move data.
inline constexpr int64_t sectorBytes = 32;

/// How many neighbouring elements a thread takes, so that it moves the largest of the tensors that
/// are loaded or stored 16 bytes at a time.
int lanesFor(const Exprs &expressions, const Stores &stores, const Unaligned &unaligned);

/// The most lanes, up to these, that divide `extent`.
int lanesDividing(const Expr &extent, int lanes);

/// position < extent. If a vector of `lanes` never straddles the end, the test is the same for all
/// of them, so that they can share one access.
Expr isBelow(const Expr &position, const Expr &extent, int lanes);

/// An element at each of `lanes` lanes. They share their loads, unless a tensor is unaligned.
Exprs atEachLane(int lanes, const Unaligned &unaligned,
                 const std::function<Expr(const Expr &lane)> &element);

} // namespace modelc::cuda
