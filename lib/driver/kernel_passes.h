// Gives the pass manager the passes of kernel_passes.def.
#pragma once

#include "fusion/printer.h"
#include "fusion/verifier.h"
#include "partition/backend.h"
#include "passes/pass_manager.h"

namespace modelc {

using KernelPasses = std::vector<PassOver<FusedProgram>>;

/// The pass that turns primitives into kernels. All later ones need its result.
inline constexpr std::string_view fusionPass = "fuse";

/// All of them, in order. Those that are `disabled`, or are for another back end, are switched off.
/// `target` must outlive them.
KernelPasses kernelPassesFor(const PassTarget &target, const std::set<std::string> &disabled = {});

/// A region before any kernel pass.
FusedProgram programOf(const Region &region);

} // namespace modelc
