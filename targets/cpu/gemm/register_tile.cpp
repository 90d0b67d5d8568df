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
/// The right operand comes from the second-level cache, which is not quite free.
constexpr double cyclesPerStreamedVector = 0.25;
/// Each row may need an address register of its own.
constexpr int64_t mostRows = 8;
constexpr int mostVectors = 8;

int64_t extentToTile(const Expr &extent) {
  return std::clamp<int64_t>(statedValue(extent).value_or(extent.bounds().max), 1,
                             assumed::tiledExtent);
}

double cyclesToCover(int64_t rows, int64_t columns, Tile tile) {
  const int64_t wholeTiles = rows / tile.rows;
  const Tile rest{static_cast<int>(rows % tile.rows), tile.vectors, tile.lanes};
  return divideCeil(columns, tile.width()) *
         ((wholeTiles * tile.cyclesPerK()) + (rest.rows ? rest.cyclesPerK() : 0));
}

} // namespace

double Tile::cyclesPerK() const {
  return std::max({rows * vectors / fmasPerCycle, (rows + vectors) / loadsPerCycle, fmaLatency}) +
         (vectors * cyclesPerStreamedVector);
}

std::string toString(const Tile &tile) { return fmt::format("{}x{}", tile.rows, tile.width()); }

Candidates<Tile> tilesFor(const Expr &rowCount, const Expr &columnCount, VectorUnit unit) {
  const int64_t rows = extentToTile(rowCount), columns = extentToTile(columnCount);
  Candidates<Tile> tiles;
  for (int vectors = 1; vectors <= mostVectors; ++vectors) {
    // Besides the sums, registers hold a row of the right operand and one broadcast scalar.
    const int64_t fitting = std::max((unit.registers - vectors - 1) / vectors, 1);
    for (int height = 1; height <= std::min({fitting, mostRows, rows}); ++height) {
      const Tile tile{height, vectors, unit.floatLanes()};
      tiles.push_back({tile, cyclesToCover(rows, columns, tile)});
    }
  }
  return tiles;
}

} // namespace modelc::cpu
