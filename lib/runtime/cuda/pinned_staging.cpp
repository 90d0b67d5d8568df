#include "runtime/cuda/pinned_staging.h"

#include "runtime/core/host_memory.h"
#include "runtime/core/program.h"
#include "runtime/linux/libc.h"

namespace modelc::runtime {
namespace {

/// Pinned memory is taken from the whole system. Beyond this, copies wait for each other instead.
constexpr int64_t mostPinnedBytes = 64 << 20;

} // namespace

/// Its data follows it.
struct alignas(bufferAlignment) PinnedStaging::Piece {
  int64_t bytes;
  void *destination;
};

int64_t PinnedStaging::roomFor(int64_t bytes) {
  return sizeof(Piece) + roundUp(bytes, bufferAlignment);
}

void *PinnedStaging::take(int64_t bytes, void *destination) {
  if (used + roomFor(bytes) > capacity || min(demand + roomFor(bytes), mostPinnedBytes) > capacity)
    return nullptr;
  auto *piece = reinterpret_cast<Piece *>(start + used);
  piece->bytes = bytes;
  piece->destination = destination;
  used += roomFor(bytes);
  demand += roomFor(bytes);
  return piece + 1;
}

Status PinnedStaging::makeRoom(int64_t bytes, ModelcError *error) {
  if (min(demand + roomFor(bytes), mostPinnedBytes) <= capacity)
    return MODELC_OK;
  const int64_t wanted = min(grownCapacity(capacity, demand + roomFor(bytes)), mostPinnedBytes);
  release();
  void *memory = nullptr;
  MODELC_TRY(
      driver.check(driver.cuMemHostAlloc(&memory, wanted, 0), "allocate pinned memory", error));
  start = static_cast<char *>(memory);
  capacity = wanted;
  return MODELC_OK;
}

void PinnedStaging::collect(bool succeeded) {
  for (int64_t offset = 0; succeeded && offset < used;) {
    const auto *piece = reinterpret_cast<const Piece *>(start + offset);
    if (piece->destination)
      libc::memcpy(piece->destination, piece + 1, piece->bytes);
    offset += roomFor(piece->bytes);
  }
  used = 0;
}

void PinnedStaging::release() {
  if (start)
    driver.cuMemFreeHost(start);
  start = nullptr;
  capacity = 0;
}

} // namespace modelc::runtime
