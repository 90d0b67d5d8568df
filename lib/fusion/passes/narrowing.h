// Which tensors a reduced precision stores in 16 bits.
#pragma once

#include "fusion/passes/kernel_pass.h"

namespace modelc {

/// Embedding tables, and the intermediate tensors that the machine multiplies in 16 bits, but none
/// on the program's boundary.
std::unordered_set<Value> tensorsToNarrow(FusedProgram &program, const PassTarget &target);

} // namespace modelc
