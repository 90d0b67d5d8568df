#include "cpu/gemm/register_tile.h"

#include "ir/expr/typical.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc::cpu {
namespace {

// As on the cores of the last decade, from Skylake and Zen 2 to Neoverse N1.
constexpr double fmaLatency = 4;
constexpr double fmasPerCycle = 2;
constexpr double loadsPerCycle = 2;
/// As measured on Zen 3, where it makes tiles of one vector slow.
constexpr double loadsPerBroadcast = 1.25;
/// The right operand comes from the second-level cache, which is not quite free.
constexpr double cyclesPerStreamedVector = 0.25;
/// Each row may need an address register of its own.
constexpr int64_t mostRows = 8;
constexpr int mostVectors = 8;

int64_t extentToTile(const Expr &extent) {
  return std::clamp<int64_t>(statedValue(extent).value_or(extent.bounds().max), 1,
                             assumed::tiledExtent);
}

/// If the last `shortTiles` make up for the rows that are missing from whole tiles.
double cyclesOfColumn(int64_t rows, Tile tile, int shortTiles) {
  const int64_t count = divideCeil(rows, tile.rows), missing = (count * tile.rows) - rows;
  const Tile last{static_cast<int>(tile.rows - (missing / shortTiles)), tile.vectors, tile.lanes};
  return ((count - shortTiles) * tile.cyclesPerK()) + (shortTiles * last.cyclesPerK());
}

double cyclesToCover(int64_t rows, int64_t columns, Tile tile) {
  return divideCeil(columns, tile.width()) * cyclesOfColumn(rows, tile, shortTilesFor(rows, tile));
}

} // namespace

double Tile::cyclesPerK() const {
  const double loads = (rows * loadsPerBroadcast) + vectors;
  return std::max({rows * vectors / fmasPerCycle, loads / loadsPerCycle, fmaLatency}) +
         (vectors * cyclesPerStreamedVector);
}

std::string toString(const Tile &tile) { return fmt::format("{}x{}", tile.rows, tile.width()); }

int shortTilesFor(int64_t rows, const Tile &tile) {
  const int64_t count = divideCeil(rows, tile.rows), missing = (count * tile.rows) - rows;
  int best = 1;
  for (int some = 2; some <= std::min(count, missing); ++some)
    if (missing % some == 0 && cyclesOfColumn(rows, tile, some) < cyclesOfColumn(rows, tile, best))
      best = some;
  return best;
}

Candidates<Tile> tilesFor(const Expr &rowCount, const Expr &columnCount, VectorUnit unit,
                          int pieces, int rowsPerRegister) {
  const int64_t rows = divideCeil(extentToTile(rowCount), rowsPerRegister);
  const int64_t columns = extentToTile(columnCount) * pieces;
  Candidates<Tile> tiles;
  for (int vectors = pieces; vectors <= mostVectors; vectors += pieces) {
    // Besides the sums, registers hold a row of the right operand and one broadcast scalar. An
    // engine needs that one for a product, and another for each row's broadcast.
    const int perRow = vectors + (unit.isVirtual ? 1 : 0);
    const int64_t fitting = std::max((unit.registers - vectors - 1) / perRow, 1);
    for (int height = 1; height <= std::min({fitting, mostRows / rowsPerRegister, rows}); ++height)
      tiles.push_back({{height * rowsPerRegister, vectors / pieces, unit.floatLanes()},
                       cyclesToCover(rows, columns, {height, vectors, unit.floatLanes()})});
  }
  return tiles;
}

/// Integer sums share 14 registers with their widened operands and three addresses. Floats have
/// more, but each sum costs a copy of the epilogue.
Tile scalarTile(const Expr &rows, const Expr &columns, bool isInteger) {
  return {static_cast<int>(std::min<int64_t>(extentToTile(rows), 2)),
          static_cast<int>(std::min<int64_t>(extentToTile(columns), isInteger ? 2 : 4))};
}

} // namespace modelc::cpu
