#include "cpu/products.h"

#include "cpu/blocks/block_gemm.h"
#include "cpu/gemm/gemm.h"
#include "cpu/loops/vector_math.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc::cpu {
namespace {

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

} // namespace

Recipes productRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const auto *siblings = kernel.as<Siblings>();
  OperandPacker packer(kernel);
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

} // namespace modelc::cpu
