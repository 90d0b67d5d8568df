// Host memory from malloc, or in huge pages.
#include "runtime/core/host_memory.h"
#include "runtime/linux/libc.h"

namespace modelc::runtime {
namespace {

constexpr int64_t hugePageBytes = int64_t{2} << 20;

/// A huge page must be aligned to its size, so a mapping has room to skip to a boundary.
size_t mappingBytes(int64_t capacity) { return static_cast<size_t>(capacity) + hugePageBytes; }

} // namespace

void *allocateAligned(int64_t bytes) {
  return libc::aligned_alloc(hostAlignment, roundUp(max<size_t>(bytes, 1), hostAlignment));
}

void deallocate(void *memory) { libc::free(memory); }

Status HostBuffer::grow(int64_t bytes, ModelcError *error) {
  const int64_t wanted = grownCapacity(capacity, bytes);
  release();
  if (wanted < hugePageBytes) {
    start = static_cast<char *>(allocateAligned(wanted));
  } else if (void *mapped = libc::mmap(nullptr, mappingBytes(wanted), libc::protectReadWrite,
                                       libc::mapPrivateAnonymous, -1, 0);
             reinterpret_cast<intptr_t>(mapped) != libc::mapFailed) {
    mapping = mapped;
    start = alignUp(mapping, hugePageBytes);
    // Strided kernels miss the TLB far less with huge pages. A refusal costs only speed.
    libc::madvise(start, wanted, libc::madviseHugePage);
  }
  if (!start)
    return fail(error, MODELC_OUT_OF_MEMORY, "cannot allocate {} bytes of host memory", wanted);
  capacity = wanted;
  return MODELC_OK;
}

void HostBuffer::release() {
  if (mapping)
    libc::munmap(mapping, mappingBytes(capacity));
  else
    deallocate(start);
  mapping = start = nullptr;
  capacity = 0;
}

} // namespace modelc::runtime
