// A FusedProgram as text, for people and for tests.
#pragma once

#include "fusion/fused_program.h"

namespace modelc {

/// A line for each kernel: what it stores, the operators fused into it, and what it loads.
std::string summarize(const FusedProgram &program);

/// The same with each kernel's axes and expressions, then the layouts and the remarks. Before
/// fusion, the primitives stand in place of kernels.
std::string toString(const FusedProgram &program);

} // namespace modelc
