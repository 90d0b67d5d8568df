#include "runtime/core/host_memory.h"

namespace modelc::runtime {
void *allocateZeroed(int64_t bytes) {
  void *memory = allocateAligned(bytes);
  return memory ? __builtin_memset(memory, 0, bytes) : nullptr;
}

Status outOfHostMemory(ModelcError *error) {
  return fail(error, MODELC_OUT_OF_MEMORY,
              isMicrocontroller ? "the library has memory for only one context"
                                : "out of host memory");
}

} // namespace modelc::runtime
