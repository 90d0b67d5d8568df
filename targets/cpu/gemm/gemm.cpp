#include "cpu/gemm/microkernel.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "cpu/schedules.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

namespace modelc::cpu {
namespace {

/// How much one operand may take of the second-level cache: half of the smallest common size.
constexpr int64_t cacheBudgetBytes = 256 << 10;
/// With fewer rows than this, reading the right operand again costs more than missing the cache.
constexpr int64_t fewestRowsPerBlock = 200;
/// With fewer tiles than this, they alone are too little to share between threads.
constexpr int64_t fewestParallelTiles = 8;

/// The whole right operand stays in cache while the rows pass by once.
void streamRows(KernelBuilder &b, const Gemm &gemm, TiledGemm &tiles) {
  const Shape extents = concat(extentsOf(gemm.batches), {tiles.tileCount()});
  forEachInParallel(b, extents, tiles.cyclesPerTile() * tiles.panelCount(), [&](const Indices &at) {
    b.loop("panel", tiles.panelCount(), [&](const Expr &panel) {
      tiles.emit({{at.begin(), at.end() - 1}, at.back(), panel});
    });
  });
}

/// A block of rows stays in cache while the panels pass by, each fetched during the one before.
void streamPanels(KernelBuilder &b, const Gemm &gemm, TiledGemm &tiles) {
  const Expr rowsPerBlock =
      max(cacheBudgetBytes / max(gemm.depth() * byteSize(gemm.lhs.dtype()), 1), fewestRowsPerBlock);
  const Expr blocks = ceilDiv(gemm.rowCount(), rowsPerBlock);
  const Expr tilesPerBlock = ceilDiv(tiles.tileCount(), max(blocks, 1));
  const Shape extents = concat(extentsOf(gemm.batches), {blocks, tiles.panelCount()});
  forEachInParallel(b, extents, tiles.cyclesPerTile() * tilesPerBlock, [&](const Indices &at) {
    const Expr first = b.let("first", at[at.size() - 2] * tilesPerBlock);
    b.loop("tile", min(tilesPerBlock, tiles.tileCount() - first), [&](const Expr &index) {
      tiles.emit({{at.begin(), at.end() - 2}, first + index, at.back(), index, tilesPerBlock});
    });
  });
}

/// Integer products pass through a register, and widening a weight needs its scales and zero
/// points.
int spareRegisters(const Gemm &gemm) {
  const Expr part = gemm.constantPartOfRhs().value_or(gemm.rhs);
  const Expr widening = substitute(gemm.rhs, {part}, {variable("stored", part.dtype())});
  const auto parameters = collect({widening}, Op::Sub).size() + collect({widening}, Op::Mul).size();
  return (gemm.isInteger() ? 1 : 0) + (part == gemm.rhs ? 0 : 2 * std::min<int>(parameters, 2));
}

Variant buildVariant(const FusedKernel &kernel, const Gemm &gemm, const Panels &panels, Tile tile) {
  KernelBuilder b(kernelName(kernel, gemm));
  TiledGemm tiles(b, gemm, kernel.stores, panels, tile);
  // Weights come from main memory, whichever batch they belong to.
  const Expr rhsBytes =
      tiles.panelCount() * tiles.panelBytes() * (panels.packing ? 1 : gemm.batchCount());
  const bool isLarge = rhsBytes.isConstant() && provably(rhsBytes > cacheBudgetBytes);
  if (isLarge || provably(gemm.batchCount() * tiles.tileCount() < fewestParallelTiles))
    streamPanels(b, gemm, tiles);
  else
    streamRows(b, gemm, tiles);
  return b.finish(expandMath);
}

} // namespace

PreparedGemm prepareGemm(const FusedKernel &kernel, Gemm gemm, VectorUnit unit) {
  const VectorUnit forTile{unit.bytes, unit.registers - spareRegisters(gemm)};
  const Tile tile = chooseTile(gemm.rowCount(), gemm.columnCount(), forTile);
  const std::optional<FusedKernel> copying = makeLhsPlain(gemm, kernel);
  const Panels panels = packRhs(gemm, tile.width(), kernel);
  std::vector<Call> calls;
  for (const std::optional<FusedKernel> &preparation : {copying, panels.packing})
    if (preparation)
      calls = concat(std::move(calls), schedule(*preparation, unit));
  return {std::move(gemm), panels, tile, std::move(calls)};
}

std::vector<Variant> variantsByRows(const Expr &rows, const std::function<Variant(bool)> &build) {
  std::vector<Variant> variants;
  if (const Expr isOneRow = equal(rows, 1); !isOneRow.isConstant())
    variants.emplace_back(build(true)).guard = isOneRow;
  variants.push_back(build(false));
  return variants;
}

std::vector<Call> scheduleGemm(const FusedKernel &kernel, const Gemm &given, VectorUnit unit) {
  auto [gemm, panels, tile, calls] = prepareGemm(kernel, given, unit);
  const auto build = [&](bool isOneRow) {
    return buildVariant(kernel, gemm, panels, isOneRow ? tile.oneRow() : tile);
  };
  calls.push_back({variantsByRows(gemm.rowCount(), build), kernel.origins, kernel.flops()});
  return calls;
}

} // namespace modelc::cpu
