#pragma once

#include "ir/expr/expr.h"
#include "llvm/target_cpu.h"

namespace modelc::cpu {

/// The block of results that a MatMul keeps in registers.
struct Tile {
  int rows = 1;
  int vectors = 1;
  int lanes = 1;

  int width() const { return vectors * lanes; }
  Tile oneRow() const { return {1, vectors, lanes}; }
  /// How long one step of the depth takes on a core with two FMA units.
  double cyclesPerStep() const;
  bool operator==(const Tile &) const = default;
};

/// How long one step of the depth takes over a whole result of this size.
double cyclesToCover(const Expr &rows, const Expr &columns, Tile tile);

/// The tile that covers a result of this size soonest.
Tile chooseTile(const Expr &rows, const Expr &columns, llvmgen::VectorUnit unit);

} // namespace modelc::cpu
