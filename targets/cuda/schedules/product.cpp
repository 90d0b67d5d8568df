#include "cuda/schedules/product.h"

#include "cuda/schedules/gemv.h"
#include "cuda/schedules/loops.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/typical.h"
#include "schedule/zero_points.h"

#include <algorithm>
#include <fmt/format.h>

namespace modelc::cuda {
namespace {

/// With fewer rows, a tile would be nearly all padding.
constexpr int64_t fewestTiledRows = 4;
/// Dynamic rows get a tiling for each range that ends at one of these, and one for all beyond. Each
/// is narrow enough that the split which fills the GPU at its start does not hurt at its end.
constexpr std::array<int64_t, 4> rangeEnds{127, 256, 512, 2048};
/// The last range is tiled for up to this many times its start.
constexpr int64_t manyTimes = 8;
/// A range keeps the tiling of the one before, and so needs no kernel, unless another gains more.
constexpr double shareWorthAnotherKernel = 0.85;

/// A size to tile for. The tiling then serves for up to `mostRows`.
struct RowRange {
  ProductSize size;
  std::optional<int64_t> mostRows;
};

/// The rows if each dimension is as small as it can be without being 0.
int64_t fewestRowsOf(const Expr &rows) {
  Substitution least;
  for (const Expr &symbol : collect({rows}, Op::Symbol))
    least[symbol] = std::max<int64_t>(symbol.bounds().min, 1);
  return std::max(substitute(rows, least).asInteger().value_or(0), fewestTiledRows);
}

std::vector<RowRange> rowRangesOf(const Gemm &gemm) {
  const Expr rows = gemm.rowCount();
  ProductSize size{typicalValue(gemm.batchCount()), typicalValue(rows),
                   typicalValue(gemm.columnCount()), typicalValue(gemm.depth()),
                   (gemm.batchCount() * gemm.columnCount() * gemm.depth()).isConstant()};
  if (!size.isExact || rows.isConstant())
    return {{size, rows.asInteger()}};

  std::vector<RowRange> ranges;
  const auto add = [&](int64_t start, int64_t end, std::optional<int64_t> mostRows) {
    size.rows = std::min(end, rows.bounds().max);
    // Very few rows take one tile in any case, and the rows that the user expects count most.
    size.leastRows = std::min(std::max(start, end / manyTimes), size.rows);
    if (const int64_t usual = statedValue(rows).value_or(0); usual >= start && !mostRows)
      size.rows = size.leastRows = usual;
    size.isBounded = mostRows.has_value();
    ranges.push_back({size, mostRows});
  };
  int64_t start = fewestRowsOf(rows);
  for (const int64_t end : rangeEnds)
    if (end >= start)
      add(std::exchange(start, end + 1), end, end);
  add(start, start * manyTimes, std::nullopt);
  return ranges;
}

TiledProduct tiled(std::string name, const Gemm &gemm, const RowRange &range, const Tiling &tiling,
                   OperandPacker &packer) {
  TiledProduct product{std::move(name), gemm, tiling};
  if (tiling.splits > 1)
    product.partialSums = packer.uninitialized(
        gemm.sum.dtype(),
        {range.size.tileCount(tiling), tiling.splits, tiling.rows * tiling.columns}, "partial");
  return product;
}

/// The tiling of each range, with neighbours that have the same joined.
std::vector<std::pair<RowRange, Tiling>> chooseTilings(const Gemm &gemm, const DotInstruction *mma,
                                                       const ScheduleContext &context) {
  std::vector<std::pair<RowRange, Tiling>> chosen;
  Expr isReached = true;
  for (const RowRange &range : rowRangesOf(gemm)) {
    Candidates<Tiling> tilings = candidates(range.size, mma, context.machine);
    for (auto &[tiling, cost] : tilings)
      if (!chosen.empty() && tiling == chosen.back().second)
        cost *= shareWorthAnotherKernel;
    const bool isLast = !range.mostRows || provably(gemm.rowCount() <= *range.mostRows);
    const Expr fits = isLast ? true : gemm.rowCount() <= *range.mostRows;
    const Tiling tiling = context.choose(
        tilings, isLast ? "" : fmt::format("up to {} rows", *range.mostRows), isReached & fits);
    isReached = !fits;
    if (!chosen.empty() && tiling == chosen.back().second)
      chosen.pop_back();
    chosen.emplace_back(range, tiling);
    if (isLast)
      break;
  }
  return chosen;
}

bool suitsGemm(const Gemm &gemm) {
  return !provably(gemm.rowCount() < fewestTiledRows) ||
         (gemm.constantPartOfRhs() && !gemm.depth().is(1));
}

/// Null if the product is not for tensor cores.
const DotInstruction *mmaFor(const Gemm &gemm, Precision precision, const Machine &gpu) {
  if (!gemm.isInteger())
    return precision == Precision::Fp32 ? nullptr : gpu.dotFor(precision);
  const DType type =
      analyzeOperand(gemm.lhs).stored.dtype() == DType::UInt8 ? DType::UInt8 : DType::Int8;
  const auto found = std::ranges::find(gpu.dots, type, &DotInstruction::lhs);
  return found != gpu.dots.end() && canFoldZeroPoints(gemm, found->lhs, found->rhs) ? &*found
                                                                                    : nullptr;
}

/// For very few rows.
Recipes gemvRecipes(const Gemm &gemm, Precision precision, const ScheduleContext &context,
                    OperandPacker &packer) {
  const Machine &gpu = context.machine;
  if (Gemv::takes(gemm) && PackedIntegers::of(gemm, precision) &&
      Gemv::sharedBytesFor(gemm) <= gpu.caches.localBytes) {
    const Gemv gemv({gemm}, precision);
    const GemvConfig config = context.choose(candidates(gemv, gpu), "gemv");
    return {{toString(config), std::bind_front(buildGemv, gemv, config, std::cref(gpu))}};
  }
  const Loops loops = asDotProducts(gemm);
  Recipes recipes;
  if (gemm.rowCount().isConstant())
    recipes = splitRecipes(loops, context.machine, packer, "gemv");
  recipes.push_back({"gemv", std::bind_front(buildRows, loops, "gemv")});
  return recipes;
}

} // namespace

Recipes productRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const Product &product = *kernel.as<Product>();
  OperandPacker packer(kernel);
  const std::optional<Gemm> found = asGemm(product);
  if (!found || !suitsGemm(*found)) {
    const bool isDepthwise = product.im2col && !product.convAxes().group.extent().is(1);
    return loopsRecipes(product.asLoops(), context, packer, isDepthwise ? "depthwise" : "");
  }

  Gemm gemm = *found;
  const Precision precision = product.precision;
  const Expr hasFewRows = gemm.rowCount() < fewestTiledRows;
  const DotInstruction *mma =
      provably(hasFewRows) ? nullptr : mmaFor(gemm, precision, context.machine);
  if (mma && gemm.isInteger())
    gemm = foldZeroPoints(gemm, mma->lhs, mma->rhs, packer);
  else if (mma && product.im2col && !gemm.isSwapped)
    packImage(gemm, product, packer);
  const bool storesWholeRhs = gemm.isInteger() ? gemm.hasByteWeights() : gemm.hasPlainWeights();
  const std::optional<Matrix> weights = packWeights(gemm, precision, packer);

  Recipes recipes;
  if (!gemm.depth().is(1) && weights && !hasFewRows.is(0))
    recipes = gemvRecipes(gemm, precision, context, packer);
  for (Recipe &recipe : recipes) {
    recipe.preparations = packer.preparations();
    recipe.guard = hasFewRows & recipe.guard;
  }
  if (provably(hasFewRows))
    return recipes;

  // What is prepared from here on runs only with the tiled variants.
  std::function<Launch(const TiledProduct &, const Unaligned &)> build = buildGemm;
  if (mma) {
    const Matrix lhs = forTensorCores(Matrix::lhsOf(gemm), mma->lhs, precision, packer);
    const Matrix rhs = weights && storesWholeRhs
                           ? *weights
                           : forTensorCores(Matrix::rhsOf(gemm), mma->rhs, precision, packer);
    build = [lhs, rhs](const TiledProduct &tiles, const Unaligned &unaligned) {
      return buildTensorGemm(tiles, lhs, rhs, unaligned);
    };
  }
  for (const auto &[range, tiling] : chooseTilings(gemm, mma, context))
    recipes.push_back(
        {toString(tiling),
         std::bind_front(build, tiled(kernelName(product, gemm), gemm, range, tiling, packer)),
         packer.preparations(), range.mostRows ? gemm.rowCount() <= *range.mostRows : true});
  return recipes;
}

} // namespace modelc::cuda
