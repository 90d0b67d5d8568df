// Memory for tensors that cannot be planned in the arena: states, and those whose size is only
// known in the middle of a run.
#pragma once

#include "runtime/cuda/cuda_queue.h"

namespace modelc::runtime {

/// See modelcCopy. `queue` is null if the program does not use the GPU.
Status copyBytes(GpuPointer<CudaQueue> queue, void *to, int64_t toDevice, const void *from,
                 int64_t fromDevice, int64_t bytes, ModelcError *error);

class GrowingBuffers : Immovable {
public:
  struct Block : HeapAllocated {
    HostBuffer host;
    CudaBuffer cuda;
  };

  /// `gpu` is null if the program does not use one. With `bounds`, each buffer gets that many bytes
  /// at once, and keeps them.
  Status initialize(int64_t bufferCount, const int64_t *bounds, CudaQueue *gpu, ModelcError *error);
  /// Must come before the queue is destroyed.
  void release();
  void release(int64_t buffer);
  void swap(int64_t first, int64_t second);

  /// See modelcGrow.
  Status grow(int64_t buffer, int64_t device, int64_t bytes, int64_t keptBytes, ModelcError *error);
  void *const *addresses() const { return starts.data(); }

private:
  Status fill(Block &fresh, int64_t buffer, int64_t device, int64_t bytes, int64_t keptBytes,
              ModelcError *error);
  void destroy(Block *block);

  int64_t count = 0;
  GpuPointer<CudaQueue> queue;
  bool isFixed = false;
  Array<Block *> blocks;
  Array<void *> starts;
};

} // namespace modelc::runtime
