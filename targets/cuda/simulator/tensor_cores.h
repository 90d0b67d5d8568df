// Simulates the tensor core instructions ldmatrix and mma.sync. Tests compare the fragment layouts
// with CuTe's.
#pragma once

#include "cuda/simulator/kernel_abi.h"

#include <array>

namespace modelc::cuda::simulation {

/// A row, or for the right operand a column, and a position along it.
struct Place {
  int line;
  int position;
};

// Where a lane's registers lie in the operands of mma.sync. A position counts 32-bit words along
// the K axis, or columns for the sums.
constexpr Place placeInLhs(int lane, int word) {
  return {(lane / 4) + (word % 2 * 8), (lane % 4) + (word / 2 * 4)};
}
constexpr Place placeInRhs(int lane, int word) { return {lane / 4, (lane % 4) + (word * 4)}; }
constexpr Place placeInSums(int lane, int sum) {
  return {(lane / 4) + (sum / 2 * 8), (lane % 4 * 2) + (sum % 2)};
}

/// Where one half of a lane's word comes from in an 8×8 matrix of ldmatrix.
constexpr Place placeInLoadedMatrix(int lane, int half, bool transposes) {
  const int across = lane / 4, along = (lane % 4 * 2) + half;
  return transposes ? Place{along, across} : Place{across, along};
}

/// What each lane brings to ldmatrix.x4.
struct MatrixLoad {
  const void *row;
  unsigned *words;
};
void loadMatrices(const std::array<MatrixLoad, lanesPerWarp> &lanes, bool transposes);

/// What each lane brings to mma.sync: four words of the left operand and two of the right.
struct MatrixProduct {
  std::array<unsigned, 6> operands;
  /// Four floats, or for bytes four ints.
  void *sums;
};
/// Like the hardware, it ignores the low bits of a tf32 operand.
void multiplyMatrices(const std::array<MatrixProduct, lanesPerWarp> &lanes, OperandType type);

} // namespace modelc::cuda::simulation
