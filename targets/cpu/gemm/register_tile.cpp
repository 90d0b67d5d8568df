#include "cpu/gemm/register_tile.h"

#include <algorithm>
#include <limits>

namespace modelc::cpu {
namespace {

constexpr double fmaLatency = 4;
constexpr double fmasPerCycle = 2;
constexpr double loadsPerCycle = 2;
/// The right operand comes from the second-level cache, which is not quite free.
constexpr double cyclesPerStreamedVector = 0.25;
/// Each row may need an address register of its own.
constexpr int maxRows = 8;
constexpr int maxVectors = 8;
/// Stands in for a dynamic extent; every tile divides it.
constexpr int64_t largeExtent = 840 * 16;

int64_t assumedValue(const Expr &extent) { return std::min(extent.bounds().max, largeExtent); }

} // namespace

double Tile::cyclesPerStep() const {
  return std::max({rows * vectors / fmasPerCycle, (rows + vectors) / loadsPerCycle, fmaLatency}) +
         (vectors * cyclesPerStreamedVector);
}

double cyclesToCover(const Expr &rowCount, const Expr &columnCount, Tile tile) {
  const int64_t rows = assumedValue(rowCount);
  const Tile rest{static_cast<int>(rows % tile.rows), tile.vectors, tile.lanes};
  const int64_t wholeTiles = rows / tile.rows;
  const int64_t panels = (assumedValue(columnCount) + tile.width() - 1) / tile.width();
  return panels * ((wholeTiles * tile.cyclesPerStep()) + (rest.rows ? rest.cyclesPerStep() : 0));
}

Tile chooseTile(const Expr &rowCount, const Expr &columnCount, llvmgen::VectorUnit unit) {
  const int64_t rows = assumedValue(rowCount);
  Tile best;
  double leastCycles = std::numeric_limits<double>::infinity();
  for (int vectors = 1; vectors <= maxVectors; ++vectors) {
    // Besides the sums, registers hold a row of the right operand and one broadcast scalar.
    const int fitting = std::max((unit.registers - vectors - 1) / vectors, 1);
    for (int height = 1; height <= std::min<int64_t>({fitting, maxRows, rows}); ++height) {
      const Tile tile{height, vectors, unit.floatLanes()};
      const double cycles = cyclesToCover(rowCount, columnCount, tile);
      if (cycles < leastCycles) {
        best = tile;
        leastCycles = cycles;
      }
    }
  }
  return best;
}

} // namespace modelc::cpu
