// What only a WebAssembly module has: memory that grows, and exports through which its host
// allocates tensors there.
#include "runtime/bare/pool.h"
#include "runtime/core/host_memory.h"

// NOLINTBEGIN(readability-identifier-naming)
/// The linker puts this after all data.
extern "C" char __heap_base[];

namespace modelc::runtime {

char *poolStart() { return alignUp(__heap_base, hostAlignment); }

bool reservePool(int64_t bytes) {
  constexpr int64_t pageBytes = 65536;
  const int64_t end = static_cast<int64_t>(addressOf(poolStart())) + bytes;
  const int64_t missing =
      (roundUp(end, pageBytes) / pageBytes) - static_cast<int64_t>(__builtin_wasm_memory_size(0));
  return end <= largestBuffer &&
         (missing <= 0 || __builtin_wasm_memory_grow(0, missing) != SIZE_MAX);
}

extern "C" {

/// Returns null if the memory is used up.
void *modelc_allocate(size_t bytes) { return allocateAligned(bytes); }
void modelc_free(void *memory) { deallocate(memory); }

} // extern "C"

} // namespace modelc::runtime
// NOLINTEND(readability-identifier-naming)
