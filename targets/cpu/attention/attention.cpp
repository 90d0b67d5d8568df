// A task takes a few rows of one head through all three kernels, with their scores in scratch. The
// rows are whole, so the softmax is the model's own, and masked rows come out as they would apart.
#include "cpu/gemm/microkernel.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "cpu/schedules.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <numeric>

namespace modelc::cpu {
namespace {

/// Enough that a panel of keys or values, once fetched, serves several tiles.
constexpr int64_t fewestRowsPerBlock = 24;

class AttentionSchedule {
public:
  AttentionSchedule(const FusedKernel &kernel, PreparedGemm scores, PreparedGemm mix,
                    VectorUnit unit)
      : kernel(kernel), scores(std::move(scores)), mix(std::move(mix)), unit(unit), b("attention") {
  }

  Variant build(bool isOneRow) && {
    if (isOneRow) {
      scores.tile = scores.tile.oneRow();
      mix.tile = mix.tile.oneRow();
    }
    blockRows =
        roundUp(isOneRow ? 1 : fewestRowsPerBlock, std::lcm(scores.tile.rows, mix.tile.rows));
    const Expr rows = mix.gemm.rowCount(), length = mix.gemm.depth();
    block = b.local("scores", DType::Float32, blockRows * length, LocalBuffer::Space::Scratch);
    const Expr cycles =
        blockRows * length * (scores.gemm.depth() + mix.gemm.columnCount()) / unit.floatLanes();

    forEachInParallel(
        b, {mix.gemm.batchCount(), ceilDiv(rows, blockRows)}, cycles, [&](const Indices &at) {
          const Expr first = at[0] * rows + at[1] * blockRows;
          blockStart = first * length;
          emitTiles(scores, inScratch(kernel.feeders[0]).stores, at);
          const FusedKernel sweep = inScratch(kernel.feeders[1]);
          b.loop("row", min(blockRows, rows - at[1] * blockRows), [&](const Expr &row) {
            emitRow(b, sweep, unflatten(b.let("row", first + row), extentsOf(sweep.axes)), unit);
          });
          mix.gemm.lhs = block.at(offsetOf(mix.gemm.lhs) - blockStart);
          emitTiles(mix, kernel.stores, at);
        });
    return b.finish(expandMath);
  }

private:
  /// A feeder with the scores and its own result in the block. The sweep overwrites each score
  /// last.
  FusedKernel inScratch(FusedKernel feeder) const {
    const Value &whole = kernel.feeders[0].stores[0].buffer;
    feeder.change([&](const Expr &expression) {
      return rewrite(expression, [&](const Expr &e) {
        const bool isScore = e.op() == Op::Load && e.source() == whole;
        return isScore ? block.at(offsetOf(e) - blockStart, 1, predicateOf(e)) : e;
      });
    });
    Store &store = feeder.stores.empty() ? feeder.sweptStores[0] : feeder.stores[0];
    store.buffer = block;
    store.offset = store.offset - blockStart;
    return feeder;
  }

  void emitTiles(const PreparedGemm &product, const Stores &epilogue, const Indices &at) {
    TiledGemm tiles(b, product.gemm, epilogue, product.panels, product.tile);
    const Indices batch = unflatten(at[0], extentsOf(product.gemm.batches));
    const Expr tilesPerBlock = blockRows / product.tile.rows, first = at[1] * tilesPerBlock;
    b.loop("panel", tiles.panelCount(), [&](const Expr &panel) {
      b.loop("tile", min(tilesPerBlock, tiles.tileCount() - first), [&](const Expr &tile) {
        tiles.emit({batch, first + tile, panel});
      });
    });
  }

  const FusedKernel &kernel;
  PreparedGemm scores;
  PreparedGemm mix;
  VectorUnit unit;
  KernelBuilder b;
  Expr blockRows;
  /// The scores of the task's rows, and where they would start among all scores.
  Value block;
  Expr blockStart;
};

/// Scores and weights of a half type are still rounded to it, but the scratch holds them widened.
FusedKernel passingFloat32(FusedKernel kernel) {
  const Value scores = kernel.feeders[0].stores[0].buffer;
  const Value weights = kernel.feeders[1].sweptStores[0].buffer;
  std::unordered_map<Value, Value> widened;
  for (const Value &value : {scores, weights})
    if (value.dtype() != DType::Float32)
      widened.try_emplace(value, value.name(), DType::Float32, value.shape());
  if (widened.empty())
    return kernel;
  kernel.retype(widened);
  Expr &lhs = kernel.matMul->lhs;
  while (lhs.op() == Op::Cast)
    lhs = Expr(lhs.operand(0));
  return kernel;
}

} // namespace

std::vector<Call> scheduleAttention(const FusedKernel &given, VectorUnit unit) {
  const FusedKernel kernel = passingFloat32(given);
  const FusedKernel &first = kernel.feeders[0];
  PreparedGemm scores = prepareGemm(first, *asGemm(first), unit);
  PreparedGemm mix = prepareGemm(kernel, *asGemm(kernel), unit);
  std::vector<Call> calls = concat(std::exchange(scores.calls, {}), std::exchange(mix.calls, {}));
  const auto build = [&](bool isOneRow) {
    return AttentionSchedule(kernel, scores, mix, unit).build(isOneRow);
  };
  calls.push_back({variantsByRows(mix.gemm.rowCount(), build), kernel.origins,
                   first.flops() + kernel.feeders[1].flops() + kernel.flops()});
  return calls;
}

} // namespace modelc::cpu
