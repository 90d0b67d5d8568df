// Allocates host memory for the runtime, which has no C++ library and no exceptions.
#pragma once

#include "runtime/core/basics.h"
#include "runtime/core/status.h"

namespace modelc::runtime {

/// Memory at a multiple of hostAlignment, or null.
void *allocateAligned(int64_t bytes);
void *allocateZeroed(int64_t bytes);
void deallocate(void *memory);
Status outOfHostMemory(ModelcError *error);

/// A base that makes `new` work without a C++ library. It yields null when memory runs out.
struct HeapAllocated : Immovable {
  static void *operator new(size_t bytes) noexcept {
    return allocateZeroed(static_cast<int64_t>(bytes));
  }
  static void operator delete(void *memory) { deallocate(memory); }
};

/// A fixed number of plain values, zero at first.
template <class T> class Array : Immovable {
public:
  ~Array() { deallocate(static_cast<void *>(items)); }

  Status allocate(int64_t count, ModelcError *error) {
    items = static_cast<T *>(allocateZeroed(count * static_cast<int64_t>(sizeof(T))));
    return items ? MODELC_OK : outOfHostMemory(error);
  }

  T *data() const { return items; }
  T &operator[](int64_t index) const { return items[index]; }

private:
  T *items = nullptr;
};

/// The new size of a buffer that is too small. The headroom spares a sequence that grows by a token
/// at a time from reallocating on every run.
inline int64_t grownCapacity(int64_t capacity, int64_t needed) {
  return max(needed, capacity + capacity / 2);
}

/// Uninitialized memory at a multiple of hostAlignment that grows on demand.
class HostBuffer : Immovable {
public:
  ~HostBuffer() { release(); }

  /// Growing loses the contents.
  Status reserve(int64_t bytes, ModelcError *error) {
    return bytes <= capacity ? MODELC_OK : grow(bytes, error);
  }
  char *data() const { return start; }
  bool holds(int64_t bytes) const { return bytes <= capacity; }

private:
  Status grow(int64_t bytes, ModelcError *error);
  void release();

  char *start = nullptr;
  int64_t capacity = 0;
  /// Set if the memory came from mmap.
  [[maybe_unused]] void *mapping = nullptr;
};

} // namespace modelc::runtime
