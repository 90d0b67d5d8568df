// Builds the kernels of a NAME.cu with the host's C++ compiler, and loads them.
#pragma once

#include "cuda/simulator/kernel_abi.h"
#include "cuda/simulator/shared_library.h"

#include <string>

namespace modelc::cuda::simulation {

class KernelLibrary {
public:
  KernelLibrary(const Path &source, bool tracesAccesses);

  /// Null if there is no such kernel.
  const Kernel *find(const std::string &name) const;
  ThreadState &threadState() const;
  /// "NAME.cu", for messages.
  const std::string &fileName() const { return sourceName; }

private:
  std::string sourceName;
  TemporaryDirectory folder;
  SharedLibrary library;
};

} // namespace modelc::cuda::simulation
