#include "cuda/schedules/product_block.h"

#include "cuda/schedules/access.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "kernel/vectorize.h"

namespace modelc::cuda {

Stores epilogueAt(const Gemm &gemm, const Expr &batch, const Expr &row, const Expr &column,
                  const Expr &sum) {
  return gemm.epilogueAt(
      concat(unflatten(batch, extentsOf(gemm.batches)), unflatten(row, extentsOf(gemm.rows))),
      column, sum);
}

Details detailsOf(const Tiling &tiling) {
  return {{"tile", std::vector{tiling.rows, tiling.columns, tiling.kTile}},
          {"splits", tiling.splits},
          {"tensor_cores", !tiling.mma ? Detail()
                           : tiling.mma->sum == DType::Int32
                               ? Detail("int8")
                               : Detail(std::string(toString(tiling.mma->precision)))}};
}

ProductBlock::ProductBlock(KernelBuilder &b, const TiledProduct &product) : b(b), product(product) {
  const Gemm &gemm = product.gemm;
  const Tiling &tiling = product.tiling;
  const Expr down = ceilDiv(gemm.rowCount(), tiling.rows);
  const Expr across = ceilDiv(gemm.columnCount(), tiling.columns);
  const Expr task = b.tasks(gemm.batchCount() * down * across * tiling.splits);
  tile = b.let("tile", task / tiling.splits);
  split = b.let("split", task % tiling.splits);

  // Neighbouring blocks share a tile of the larger operand, which is then read from memory once.
  const bool goesDownFirst = typicalValue(gemm.rowCount()) < typicalValue(gemm.columnCount());
  const Indices at = unflatten(
      tile, {gemm.batchCount(), goesDownFirst ? across : down, goesDownFirst ? down : across});
  place = {b.let("batch", at[0]), b.let("down", at[goesDownFirst ? 2 : 1]) * tiling.rows,
           b.let("across", at[goesDownFirst ? 1 : 2]) * tiling.columns};

  const Expr kTiles = ceilDiv(gemm.depth(), tiling.kTile), share = ceilDiv(kTiles, tiling.splits);
  firstKTile = split * share;
  kTileCount = b.let("kTiles", min(share, kTiles - firstKTile));
}

void ProductBlock::whenComplete(const Value &sums, const Expr &thread,
                                const KernelBuilder::Body &finish) const {
  const Tiling &tiling = product.tiling;
  if (tiling.splits == 1)
    return finish();
  const Expr tiles = product.partialSums.size() / (tiling.splits * tiling.rows * tiling.columns);

  const auto forEachVector = [&](const Expr &part, const auto &action) {
    b.loop(
        "vector", sums.size() / quad,
        [&](const Expr &vector) {
          const Expr number = (tile * tiling.splits + part) * (sums.size() / quad) + vector;
          action((number * thread.extent() + thread) * quad, vector * quad);
        },
        LoopKind::Unrolled);
  };
  forEachVector(split, [&](const Expr &offset, const Expr &first) {
    b.write({{product.partialSums, offset, sums.at(first, quad)}});
    for (int lane = 0; lane < quad; ++lane)
      b.write({{sums, first + lane, cast(sums.dtype(), 0)}});
  });

  const Value arrivals = b.local("arrivals", DType::UInt32, tiles, LocalBuffer::Space::Counters);
  b.when(b.call({"arrivesLast", {{arrivals, tile, true}}, {tiling.splits}}, "isLast", DType::Bool),
         [&] {
           b.loop("part", tiling.splits, [&](const Expr &part) {
             forEachVector(part, [&](const Expr &offset, const Expr &first) {
               const Expr partial = b.let("partial", product.partialSums.at(offset, quad));
               for (int lane = 0; lane < quad; ++lane)
                 b.write({{sums, first + lane, sums.at(first + lane) + extract(partial, lane)}});
             });
           });
           finish();
         });
}

} // namespace modelc::cuda
