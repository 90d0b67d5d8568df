#include "cpu/products.h"

#include "cpu/blocks/block_gemm.h"
#include "cpu/gemm/gemm.h"
#include "cpu/loops/loops.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc::cpu {
namespace {

/// For more rows, packing the right operand costs less than reading it again for each.
constexpr int64_t mostUnpackedRows = 2;

/// When a plain reduction should read the right operand where it lies, as a decoder does its cache
/// in an attention that is not one kernel.
Expr isNotWorthPacking(const Product &product) {
  const Gemm gemm = asGemm(product).value();
  const Expr load = withoutCasts(gemm.rhs);
  if (product.im2col || gemm.isInteger() || gemm.reduced.size() != 1 || load.op() != Op::Load ||
      gemm.constantPartOfRhs())
    return false;
  const bool isContiguous = strideOf(offsetOf(load), gemm.reduced[0]) == 1 ||
                            strideOf(offsetOf(load), product.axes.back()) == 1;
  return isContiguous ? gemm.rowCount() <= mostUnpackedRows : false;
}

Launch build(const std::vector<Tiling> &tilings, const Caches &caches) {
  KernelBuilder b(tilings.front().kernelName);
  std::vector<std::unique_ptr<Tiles>> products;
  products.reserve(tilings.size());
  for (const Tiling &tiling : tilings)
    products.push_back(tiling.makeTiles(b));
  if (tilings.size() == 1 && tilings.front().streamsRows)
    products.front()->streamRows();
  else
    Tiles::streamPanels(products, caches);
  return b.finish(expandMath);
}

Recipes tiledRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const auto *siblings = kernel.as<Siblings>();
  OperandPacker packer(kernel, context.packed);
  std::array<std::vector<Tiling>, 2> variants;
  const std::vector<Product> products =
      siblings ? siblings->products : std::vector{*kernel.as<Product>()};
  const bool inBlocks =
      std::ranges::all_of(products, [](const Product &p) { return asBlockGemm(p).has_value(); });
  // Siblings of one width share each task's rows and panel, so the first one's tile is theirs too.
  std::unordered_map<Expr, std::optional<Tile>> tiles;
  for (const Product &product : products) {
    const Expr columns = siblings ? product.axes.back().extent() : 0;
    ScheduleContext own = context;
    if (siblings)
      own.key += fmt::format("/{} columns", columns);
    const Tilings tilings =
        (inBlocks ? blockGemmTilings : gemmTilings)(product, tiles[columns], packer, own);
    tiles[columns] = tilings.back().tile;
    for (size_t i = 0; i < variants.size(); ++i)
      variants[i].push_back(tilings[i]);
  }

  Recipes recipes;
  for (const std::vector<Tiling> &tilings : variants)
    recipes.push_back({tilings.front().schedule,
                       [tilings, &machine = context.machine](const Unaligned &) {
                         return build(tilings, machine.caches);
                       },
                       packer.preparations(), tilings.front().guard});
  return recipes;
}

} // namespace

Recipes productRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const Product *product = kernel.as<Product>();
  const Expr isUnpacked = product ? isNotWorthPacking(*product) : false;
  if (isUnpacked.is(0))
    return tiledRecipes(kernel, context);
  ScheduleContext own = context;
  own.key += "/unpacked";
  Recipe unpacked = loopsRecipe(product->asLoops(), own);
  unpacked.guard = isUnpacked;
  if (isUnpacked.is(1))
    return {unpacked};
  return {unpacked, tiledRecipes(kernel, context).back()};
}

} // namespace modelc::cpu
