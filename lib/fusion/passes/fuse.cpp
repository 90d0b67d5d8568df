#include "fusion/fuse.h"

#include "fusion/passes/kernel_pass.h"

namespace modelc {

/// Groups the primitives into as few kernels as it can without repeating costly work.
bool fuse(FusedProgram &program, const PassTarget &) {
  formKernels(program, Fusion::On);
  return true;
}

} // namespace modelc
