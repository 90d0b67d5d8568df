// Divides the pool into blocks, by first fit. A context has few blocks, and a run that repeats its
// shapes asks for none.
#include "runtime/bare/pool.h"
#include "runtime/core/host_memory.h"

namespace modelc::runtime {
namespace {

/// Blocks lie end to end, and each starts with this.
struct alignas(hostAlignment) Header {
  /// Including the header.
  size_t bytes;
  bool isFree;
};

/// Where the last block ends.
size_t usedBytes = 0; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

Header &headerAt(size_t offset) { return *reinterpret_cast<Header *>(poolStart() + offset); }

/// Returns the offset of the first free block that is large enough, or else of the free end.
size_t findRoom(int64_t bytes) {
  for (size_t offset = 0; offset < usedBytes; offset += headerAt(offset).bytes) {
    Header &block = headerAt(offset);
    if (!block.isFree)
      continue;
    while (offset + block.bytes < usedBytes && headerAt(offset + block.bytes).isFree)
      block.bytes += headerAt(offset + block.bytes).bytes;
    if (offset + block.bytes == usedBytes)
      usedBytes = offset;
    if (offset == usedBytes || static_cast<int64_t>(block.bytes) >= bytes)
      return offset;
  }
  return usedBytes;
}

} // namespace

void *allocateAligned(int64_t bytes) {
  const int64_t whole = hostAlignment + roundUp(bytes, hostAlignment);
  const size_t offset = findRoom(whole);
  Header &block = headerAt(offset);
  if (offset == usedBytes) {
    if (!reservePool(static_cast<int64_t>(offset) + whole))
      return nullptr;
    usedBytes += whole;
  } else if (const size_t spare = block.bytes - whole; spare > 0) {
    headerAt(offset + whole) = {spare, true};
  }
  block = {static_cast<size_t>(whole), false};
  return &block + 1;
}

void deallocate(void *memory) {
  if (memory)
    (static_cast<Header *>(memory) - 1)->isFree = true;
}

Status HostBuffer::grow(int64_t bytes, ModelcError *error) {
  release();
  start = static_cast<char *>(allocateAligned(bytes));
  if (!start)
    return fail(error, MODELC_OUT_OF_MEMORY, "cannot allocate {} bytes of memory", bytes);
  capacity = bytes;
  return MODELC_OK;
}

void HostBuffer::release() {
  deallocate(start);
  start = nullptr;
  capacity = 0;
}

} // namespace modelc::runtime
