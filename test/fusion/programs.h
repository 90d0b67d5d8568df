// Takes a model as far as its FusedProgram.
#pragma once

#include "fusion/fused_program.h"
#include "models/targets.h"

namespace modelc::test {

/// The whole model on the CPU, after all passes up to and including this kernel pass.
FusedProgram programAfter(const Model &model, std::string_view pass);

/// The ONNX operators of each kernel that fusion forms.
KernelOps fusedOps(const Model &model);

/// The remarks that one kernel pass leaves, each as "node: text".
std::vector<std::string> remarksOf(const Model &model, std::string_view pass,
                                   const TestTarget &target);

} // namespace modelc::test
