// Memory for tensors whose size is only known in the middle of a run, and so cannot be planned in
// the arena.
#pragma once

#include "runtime/cuda/cuda_queue.h"

namespace modelc::runtime {

class GrowingBuffers : Immovable {
public:
  /// `gpu` is null if the program does not use one.
  Status initialize(CudaQueue *gpu, ModelcError *error);
  /// Must come before the queue is destroyed.
  void release();

  /// See modelcGrow.
  Status grow(int64_t buffer, int64_t device, int64_t bytes, int64_t keptBytes, ModelcError *error);
  void *const *addresses() const { return starts.data(); }

private:
  struct Block : HeapAllocated {
    HostBuffer host;
    CudaBuffer cuda;
  };

  Status fill(Block &fresh, int64_t buffer, int64_t device, int64_t bytes, int64_t keptBytes,
              ModelcError *error);
  void destroy(Block *block);

  CudaQueue *queue = nullptr;
  Array<Block *> blocks;
  Array<void *> starts;
};

} // namespace modelc::runtime
