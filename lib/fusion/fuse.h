// Groups a program's primitives into kernels.
#pragma once

#include "fusion/fused_program.h"

namespace modelc {

enum class Fusion : uint8_t { Off, On };

/// Fills `program.nodes`. A tensor with no layout yet gets the one in which it lies like what it is
/// computed from. With fusion off, each primitive is a kernel of its own.
void formKernels(FusedProgram &program, Fusion fusion);

/// The tensors that must be in memory and row-major, since code other than kernels reads them.
std::unordered_set<Value> pinnedValues(const FusedProgram &program);

} // namespace modelc
