// A library may have code for several CPU levels. They are numbered from 0, the best last.
#pragma once

#include <cstddef>
#include <cstdint>

namespace modelc {

/// By default, every level that there is.
struct LevelSet {
  static constexpr size_t capacity = 32;

  /// Bit n stands for level n.
  uint64_t bits = ~uint64_t{0};

  static LevelSet none() { return {0}; }
  static LevelSet of(size_t level) { return {uint64_t{1} << level}; }

  bool contains(size_t level) const { return intersects(of(level)); }
  bool intersects(LevelSet other) const { return (bits & other.bits) != 0; }
  bool isEvery() const { return *this == LevelSet{}; }

  LevelSet &operator|=(LevelSet other) {
    bits |= other.bits;
    return *this;
  }
  bool operator==(const LevelSet &) const = default;
};

} // namespace modelc
