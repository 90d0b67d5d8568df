// The block of results that the microkernel keeps in registers, and what each shape of it costs.
#pragma once

#include "machine/machine.h"
#include "schedule/choice.h"

namespace modelc::cpu {

struct Tile {
  int rows = 1;
  int vectors = 1;
  int lanes = 1;

  int width() const { return vectors * lanes; }
  Tile oneRow() const { return {1, vectors, lanes}; }
  /// How long one position of the K axis takes on a core with two FMA units.
  double cyclesPerK() const;
  bool operator==(const Tile &) const = default;
};

/// Rows by columns: "6x16".
std::string toString(const Tile &tile);

/// A last tile of very few rows waits for its own sums. This many tiles of one height should take
/// the last rows instead.
int shortTilesFor(int64_t rows, const Tile &tile);

/// The tiles that fit the registers. Each costs the cycles that one position of the K axis takes
/// over a whole result of this size. A register of sums may hold one of several `pieces` of a
/// vector of columns, and hold that for several rows.
Candidates<Tile> tilesFor(const Expr &rows, const Expr &columns, VectorUnit unit, int pieces = 1,
                          int rowsPerRegister = 1);

/// The tile of a microcontroller.
Tile scalarTile(const Expr &rows, const Expr &columns, bool isInteger);

} // namespace modelc::cpu
