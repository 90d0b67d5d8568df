// Arranges int8 weights so that pmaddubsw can multiply them by any uint8 without saturating.
//
// A 16-bit sum is safe if the positive weights in it add up to at most 128, and so do the negative
// ones. A *run* is a few groups of a panel that are safe together in every such sum, and need not
// be neighbours along K. A group that is unsafe alone is split into two that add up to it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace modelc::cpu {

struct PackedRuns {
  /// Run by run, and padded with zeros.
  std::vector<int8_t> weights;
  /// For each group there, its place among those given.
  std::vector<int64_t> places;

  /// Appends runs of `length` for these groups, of `groupBytes` each. Two neighbouring bytes go
  /// into one sum.
  void add(std::span<const int8_t> groups, size_t groupBytes, size_t length);
};

} // namespace modelc::cpu
