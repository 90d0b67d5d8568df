// Executes a kernel launch on the host, one block at a time, with the block's threads as fibers.
#pragma once

#include "cuda/simulator/architecture.h"
#include "cuda/simulator/kernel_library.h"
#include "cuda/simulator/memory.h"
#include "cuda/simulator/simulator.h"
#include "cuda/simulator/stack_pool.h"

#include <vector>

namespace modelc::cuda::simulation {

struct Launch {
  const Kernel *kernel;
  unsigned blocks;
  unsigned threads;
  std::vector<Word> parameters;
  ThreadOrder order;
  Architecture architecture;
  unsigned dynamicSharedBytes = 0;
  /// Whether the kernel before it may still be running, so that each thread must wait for that.
  bool startsEarly = false;
};

/// Runs every thread of a launch. Stops at the first fault, and throws it as a DriverError.
/// `report` may be null.
void runGrid(const Launch &launch, const KernelLibrary &library, const DeviceMemory &memory,
             StackPool &stacks, AccessReport *report);

} // namespace modelc::cuda::simulation
