// Finds the convolutions that must give exactly 0 where their whole window is 0. Winograd's method
// leaves rounding errors there, from the other pixels of the tile.
#pragma once

#include "ir/graph/graph.h"

namespace modelc::cpu {

/// The nodes of each convolution whose zeros, while still zeros, reach a comparison with 0, a
/// divisor, or a function with a jump or a pole at 0. A bias, an exponential or a sum over the
/// whole image ends that, so the convolutions of an ordinary network are not among them.
Origins convolutionsNeedingExactZeros(const std::vector<Node> &nodes);

} // namespace modelc::cpu
