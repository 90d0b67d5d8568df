// What the graph JSON says about a kernel's work, so that reports know which rates mean something.
#pragma once

#include "fusion/fused_kernel.h"

namespace modelc {

/// The type of its products' operands: "fp64", "integers" or a Precision. Nothing if it has none.
std::optional<std::string> multipliedType(const FusedKernel &kernel);

/// Whether much of its tensors goes untouched, as most of an embedding table does. Their sizes then
/// say little about its memory traffic.
bool touchesOnlyPart(const FusedKernel &kernel);

} // namespace modelc
