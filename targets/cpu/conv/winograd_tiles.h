// How Winograd's method covers the results of a convolution with square tiles.
#pragma once

#include "fusion/fused_kernel.h"

namespace modelc::cpu {

/// With fewer channels than this the transforms cost more than they save.
inline constexpr int64_t fewestWinogradChannels = 16;

/// Whether it is a 2×2 or 3×3 convolution with a stride of 1, which asGemm() takes.
bool hasWinogradWindow(const Product &product);

/// The tiles along one spatial axis. The pixels of a tile lie a dilation apart, so that many tiles
/// are interleaved in each block.
struct TiledAxis {
  TiledAxis(const std::string &name, const Expr &extent, int64_t dilation, int64_t outputs);

  /// Where the current tile has its n-th result.
  Expr position(const Expr &n) const { return (block * outputs + n) * dilation + phase; }

  Expr block, phase;
  int64_t dilation, outputs;
};

struct WinogradTiles {
  /// Each has `outputs` results along a side.
  WinogradTiles(const Product &conv, int64_t outputs);

  TiledAxis rows, columns;
  /// Those that count the tiles, from the sample inwards.
  Exprs axes;
};

/// How many tiles one sample is expected to have.
double expectedTiles(const Product &conv, int64_t outputs);

} // namespace modelc::cpu
