#include "runtime/core/growing_buffers.h"

#include "runtime/core/libc.h"

namespace modelc::runtime {

Status GrowingBuffers::initialize(CudaQueue *gpu, ModelcError *error) {
  queue = gpu;
  MODELC_TRY(starts.allocate(modelcProgram.growingBufferCount, error));
  return blocks.allocate(modelcProgram.growingBufferCount, error);
}

void GrowingBuffers::release() {
  for (int64_t i = 0; blocks.data() && i < modelcProgram.growingBufferCount; ++i)
    destroy(blocks[i]);
}

void GrowingBuffers::destroy(Block *block) {
  if (block && queue)
    queue->release(block->cuda);
  delete block;
}

Status GrowingBuffers::grow(int64_t buffer, int64_t device, int64_t bytes, int64_t keptBytes,
                            ModelcError *error) {
  if (bytes < 0)
    return fail(error, MODELC_OUT_OF_MEMORY,
                "the data asks for a tensor that no memory could hold");
  Block *old = blocks[buffer];
  if (old && (device == Host ? old->host.holds(bytes) : old->cuda.holds(bytes)))
    return MODELC_OK;

  auto *fresh = new Block;
  if (!fresh)
    return outOfHostMemory(error);
  // The headroom makes growing by a little at a time cost linear time.
  const Status status =
      fill(*fresh, buffer, device, old ? bytes + bytes / 2 : bytes, keptBytes, error);
  if (status == MODELC_OK) {
    blocks[buffer] = fresh;
    starts[buffer] = device == Host ? fresh->host.data() : fresh->cuda.data();
  }
  destroy(status == MODELC_OK ? old : fresh);
  return status;
}

Status GrowingBuffers::fill(Block &fresh, int64_t buffer, int64_t device, int64_t bytes,
                            int64_t keptBytes, ModelcError *error) {
  if (device == Cuda) {
    MODELC_TRY(queue->reserve(fresh.cuda, bytes, error));
    return queue->copy(fresh.cuda.data(), Cuda, starts[buffer], Cuda, keptBytes, error);
  }
  MODELC_TRY(fresh.host.reserve(bytes, error));
  if (keptBytes > 0)
    libc::memcpy(fresh.host.data(), starts[buffer], keptBytes);
  return MODELC_OK;
}

} // namespace modelc::runtime
