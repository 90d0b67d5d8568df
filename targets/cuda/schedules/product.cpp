#include "cuda/schedules/product.h"

#include "cuda/schedules/loops.h"
#include "fusion/loop_analysis.h"
#include "ir/expr/index.h"
#include "ir/expr/typical.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// With fewer rows, a tile would be nearly all padding.
constexpr int64_t fewestTiledRows = 4;
/// A dynamic number of rows gets one tiling for a short sentence or a single image, and one for
/// this many times that.
constexpr int64_t manyTimes = 16;

/// The product as a reduction for each result. Rows come last, so that they share a line of
/// weights.
Loops asGemv(const Gemm &gemm) {
  return coalesceAxes(
      {.axes = concat(gemm.batches, {gemm.column}, gemm.rows),
       .reduced = gemm.reduced,
       .reductions = {{Accumulator::of(Op::Add, gemm.lhs * gemm.rhs, gemm.sum.name())}},
       .stores = gemm.epilogue});
}

/// A size to tile for. The tiling then serves for up to `mostRows`.
struct RowRange {
  ProductSize size;
  std::optional<int64_t> mostRows;
};

std::vector<RowRange> rowRangesOf(const Gemm &gemm) {
  const Expr rows = gemm.rowCount();
  ProductSize size{typicalValue(gemm.batchCount()), typicalValue(rows),
                   typicalValue(gemm.columnCount()), typicalValue(gemm.depth()),
                   (gemm.batchCount() * gemm.columnCount() * gemm.depth()).isConstant()};
  if (!size.isExact || rows.isConstant())
    return {{size, rows.asInteger()}};
  const int64_t usual =
      statedValue(rows).value_or(std::max(typicalValue(rows, 1), assumed::fewRows));
  size.rows = std::min(std::max(usual, fewestTiledRows), rows.bounds().max);
  ProductSize many = size;
  many.rows = std::min(size.rows * manyTimes, rows.bounds().max);
  many.isExact = false;
  return {{size, 2 * size.rows}, {many, std::nullopt}};
}

TiledProduct tiled(std::string name, const Gemm &gemm, RowRange range, const Tiling &tiling,
                   OperandPacker &packer) {
  TiledProduct product{std::move(name), gemm, tiling};
  if (tiling.splits > 1) {
    range.size.rows = range.mostRows.value();
    product.partialSums = packer.uninitialized(
        gemm.sum.dtype(),
        {range.size.tileCount(tiling), tiling.splits, tiling.rows * tiling.columns}, "partial");
  }
  return product;
}

bool suitsGemm(const Gemm &gemm) {
  return !provably(gemm.rowCount() < fewestTiledRows) ||
         (gemm.constantPartOfRhs() && !gemm.depth().is(1));
}

} // namespace

Recipes productRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const Product &product = *kernel.as<Product>();
  const std::optional<Gemm> found = asGemm(product);
  if (!found || !suitsGemm(*found)) {
    const bool isDepthwise = product.im2col && !product.convAxes().group.extent().is(1);
    OperandPacker packer(kernel);
    return loopsRecipes(product.asLoops(), context, packer, isDepthwise ? "depthwise" : "");
  }

  Gemm gemm = *found;
  const Precision precision = product.precision;
  const Expr hasFewRows = gemm.rowCount() < fewestTiledRows;
  const bool usesTensorCores = precision != Precision::Fp32 && !provably(hasFewRows);
  OperandPacker packer(kernel);
  if (usesTensorCores && product.im2col && !gemm.isSwapped)
    packImage(gemm, product, packer);
  const bool hasPlainWeights = gemm.hasPlainWeights();
  const std::optional<Matrix> weights = packWeights(gemm, precision, packer);

  Recipes recipes;
  if (!gemm.depth().is(1) && (weights || provably(hasFewRows)))
    recipes.push_back({"gemv", std::bind_front(buildRows, asGemv(gemm), "gemv"),
                       packer.preparations(), hasFewRows});
  if (provably(hasFewRows))
    return recipes;

  // What is prepared from here on runs only with the tiled variants.
  std::function<Launch(const TiledProduct &, const Unaligned &)> build = buildGemm;
  if (usesTensorCores) {
    const Matrix lhs = forTensorCores(Matrix::lhsOf(gemm), precision, packer);
    const Matrix rhs = weights && hasPlainWeights
                           ? *weights
                           : forTensorCores(Matrix::rhsOf(gemm), precision, packer);
    build = [lhs, rhs, mma = *context.machine.dotFor(precision)](const TiledProduct &tiles,
                                                                 const Unaligned &unaligned) {
      return buildTensorGemm(tiles, lhs, rhs, mma, unaligned);
    };
  }
  for (const RowRange &range : rowRangesOf(gemm)) {
    const Expr guard = range.mostRows ? gemm.rowCount() <= *range.mostRows : true;
    const Tiling tiling = context.choose(candidates(range.size, precision, context.machine),
                                         guard.is(1) ? "" : "few rows");
    recipes.push_back(
        {toString(tiling),
         std::bind_front(build, tiled(kernelName(product, gemm), gemm, range, tiling, packer)),
         packer.preparations(), guard});
    if (guard.is(1))
      break;
  }
  return recipes;
}

} // namespace modelc::cuda
