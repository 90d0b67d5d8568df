#include "cpu/conv/winograd_tiles.h"

#include "cpu/conv/conv_cost.h"
#include "fusion/gemm.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <ranges>

namespace modelc::cpu {

bool hasWinogradWindow(const Product &product) {
  if (!product.im2col || !asGemm(product))
    return false;
  const Shape taps = extentsOf(product.convAxes().taps);
  return (taps == Shape{2, 2} || taps == Shape{3, 3}) &&
         std::ranges::all_of(product.im2col->windows,
                             [](const Window &window) { return window.stride == 1; });
}

TiledAxis::TiledAxis(const std::string &name, const Expr &extent, int64_t dilation, int64_t outputs)
    : block(axis(name, ceilDiv(extent, outputs * dilation))),
      phase(axis(name + "phase", dilation == 1 ? 1 : min(extent, dilation))), dilation(dilation),
      outputs(outputs) {}

WinogradTiles::WinogradTiles(const Product &conv, int64_t outputs)
    : rows("y", conv.convAxes().pixels[0].extent(), conv.im2col->windows[0].dilation, outputs),
      columns("x", conv.convAxes().pixels[1].extent(), conv.im2col->windows[1].dilation, outputs),
      axes{conv.convAxes().sample, rows.block, rows.phase, columns.block, columns.phase} {}

double expectedTiles(const Product &conv, int64_t outputs) {
  double tiles = 1;
  for (const auto &[pixel, window] :
       std::views::zip(conv.convAxes().pixels, conv.im2col->windows)) {
    const TiledAxis side("", expectedSide(pixel.extent()), window.dilation, outputs);
    tiles *= *pointCount({side.block, side.phase}).asInteger();
  }
  return tiles;
}

} // namespace modelc::cpu
