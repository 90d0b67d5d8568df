// How to launch the kernel that copies within the GPU. Its source is cuda/codegen/move.cuh.
#pragma once

#include <stdint.h>

namespace modelc::runtime {

inline constexpr const char *moveKernelName = "move_bytes";
inline constexpr int64_t threadsPerMovingBlock = 128;
inline constexpr int64_t bytesPerMovingBlock = threadsPerMovingBlock * 16;
/// As many as end a step of an LSTM, and one more.
inline constexpr int64_t movesPerLaunch = 4;

/// The kernel's arguments are `movesPerLaunch` of these. Each takes the next blocks of the grid.
struct Move {
  uint64_t to;
  uint64_t from;
  int64_t bytes;

  /// Whether the order of the two matters.
  bool conflictsWith(const Move &other) const {
    const auto overlap = [&](uint64_t own, uint64_t others) {
      return own < others + other.bytes && others < own + bytes;
    };
    return overlap(to, other.to) || overlap(to, other.from) || overlap(from, other.to);
  }
};

} // namespace modelc::runtime
