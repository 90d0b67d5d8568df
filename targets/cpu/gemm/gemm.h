// The schedule of a MatMul or a convolution: register tiles, in an order that suits the cache.
#pragma once

#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/tiles.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

struct GemmConfig {
  /// Which operand passes by once, while a part of the other stays in the cache.
  enum class Streamed : uint8_t { Rows, Panels };

  Tile tile;
  Streamed streamed = Streamed::Rows;
};

/// "gemm 6x16, streaming rows".
std::string toString(const GemmConfig &config);

Candidates<GemmConfig> candidates(const PlainGemm &problem, const Machine &machine);

/// For a Product that asGemm() takes. It chooses a tile unless one is given. Dynamic rows get a
/// variant for just one.
Tilings gemmTilings(const Product &product, std::optional<Tile> given, OperandPacker &packer,
                    const ScheduleContext &context);

} // namespace modelc::cpu
