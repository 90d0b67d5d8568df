// For kernel passes that make several kernels of one, or one of two. Both look inside loops too,
// and return whether they changed anything.
#pragma once

#include "fusion/fused_program.h"

namespace modelc {

/// Puts the kernels that `replace` returns in the place of each one that is not empty. If it
/// returns none, the kernel stays.
bool replaceKernels(FusedProgram &program,
                    const std::function<FusedNodes(const FusedKernel &)> &replace);

/// Offers `absorb` each kernel with the next. It returns true if it has made the second do the work
/// of both, and the first is then removed.
bool mergeNeighbours(FusedProgram &program,
                     const std::function<bool(const FusedKernel &, FusedKernel &)> &absorb);

} // namespace modelc
