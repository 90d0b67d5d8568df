// Builds the kernel of integer_winograd.h, once its configuration is chosen.
#pragma once

#include "cpu/conv/winograd_transform.h"
#include "cpu/gemm/gemm.h"

namespace modelc::cpu {

/// A task that transforms a panel of weights takes at least this many tiles through it.
inline constexpr int64_t fewestTilesPerPanel = 24;

struct WinogradConfig {
  /// Along a tile's side. 0 stands for the direct method.
  int64_t points = 0;
  /// Its rows are Winograd's tiles.
  GemmConfig gemm;
};

/// "winograd of 6 points, gemm 6x16, streaming panels".
std::string toString(const WinogradConfig &config);

WinogradTransform transformOf(const Product &conv, int64_t points);

/// `problem` is the direct method's, with int16 on the left and plain bytes for weights.
Recipe buildWinograd(const Product &conv, const PlainGemm &problem, const WinogradConfig &config,
                     const Machine &machine, OperandPacker &packer);

} // namespace modelc::cpu
