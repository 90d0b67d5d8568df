#include "runtime/core/growing_buffers.h"

namespace modelc::runtime {

Status copyBytes(GpuPointer<CudaQueue> queue, void *to, int64_t toDevice, const void *from,
                 int64_t fromDevice, int64_t bytes, ModelcError *error) {
  if (bytes == 0)
    return MODELC_OK;
  if (!queue || (toDevice == Host && fromDevice == Host)) {
    __builtin_memcpy(to, from, bytes);
    return MODELC_OK;
  }
  MODELC_TRY(queue->copy(to, toDevice, from, fromDevice, bytes, error));
  return toDevice == fromDevice ? MODELC_OK : queue->synchronize(error);
}

Status GrowingBuffers::initialize(int64_t bufferCount, const int64_t *bounds, CudaQueue *gpu,
                                  ModelcError *error) {
  queue = gpu;
  MODELC_TRY(starts.allocate(bufferCount, error));
  MODELC_TRY(blocks.allocate(bufferCount, error));
  count = bufferCount;
  isFixed = bounds != nullptr;
  for (int64_t buffer = 0; isFixed && buffer < count; ++buffer)
    MODELC_TRY(grow(buffer, Host, bounds[buffer], 0, error));
  return MODELC_OK;
}

void GrowingBuffers::release() {
  for (int64_t buffer = 0; buffer < count; ++buffer)
    destroy(blocks[buffer]);
  count = 0;
}

void GrowingBuffers::release(int64_t buffer) {
  if (isFixed)
    return;
  destroy(blocks[buffer]);
  blocks[buffer] = nullptr;
}

void GrowingBuffers::swap(int64_t first, int64_t second) {
  runtime::swap(blocks[first], blocks[second]);
  runtime::swap(starts[first], starts[second]);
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
  // The headroom makes growing by a little at a time cost linear time, but 4 GiB may not spare it.
  Status status = old ? fill(*fresh, buffer, device, bytes + (bytes / 2), keptBytes, nullptr)
                      : MODELC_OUT_OF_MEMORY;
  if (status != MODELC_OK)
    status = fill(*fresh, buffer, device, bytes, keptBytes, error);
  if (status == MODELC_OK) {
    blocks[buffer] = fresh;
    starts[buffer] = device == Host ? fresh->host.data() : fresh->cuda.data();
  }
  destroy(status == MODELC_OK ? old : fresh);
  return status;
}

Status GrowingBuffers::fill(Block &fresh, int64_t buffer, int64_t device, int64_t bytes,
                            int64_t keptBytes, ModelcError *error) {
  MODELC_TRY(queue && device == Cuda ? queue->reserve(fresh.cuda, bytes, error)
                                     : fresh.host.reserve(bytes, error));
  return copyBytes(queue, device == Host ? fresh.host.data() : fresh.cuda.data(), device,
                   starts[buffer], device, keptBytes, error);
}

} // namespace modelc::runtime
