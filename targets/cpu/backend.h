#pragma once

#include "llvm/target_cpu.h"
#include "partition/backend.h"

namespace modelc::cpu {

struct Options {
  llvmgen::VectorUnit unit;
  bool chainsAttention = true;
  bool usesWinograd = true;
};

/// The back end "cpu", which takes every node that has code for the host.
std::unique_ptr<Backend> makeBackend(Options options, Fusion fusion);

} // namespace modelc::cpu
