#include "cpu/products.h"

#include "cpu/blocks/block_gemm.h"
#include "cpu/gemm/gemm.h"
#include "cpu/loops/vector_math.h"

#include <fmt/format.h>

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
  for (const Product &product :
       siblings ? siblings->products : std::vector{*kernel.as<Product>()}) {
    // Siblings of one width have one key, so that they get the same tile.
    ScheduleContext own = context;
    if (siblings)
      own.key += fmt::format("/{} columns", product.axes.back().extent());
    const Tilings tilings =
        (asBlockGemm(product) ? blockGemmTilings : gemmTilings)(product, packer, own);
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
