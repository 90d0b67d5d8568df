// For kernel passes that compute a product in several kernels.
#pragma once

#include "fusion/fused_program.h"

namespace modelc {

/// Puts the kernels that `replace` returns in the place of each product, inside loops too. If it
/// returns none, the product stays. True if any was replaced.
bool replaceProducts(FusedProgram &program,
                     const std::function<FusedNodes(const Product &, const Origins &)> &replace);

} // namespace modelc
