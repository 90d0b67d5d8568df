// Simulates the GPU's global memory, in a way that exposes stale, uninitialized and out-of-bounds
// accesses.
#pragma once

#include "cuda/simulator/driver_api.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

namespace modelc::cuda::simulation {

/// Host memory that starts poisoned, aligned as the driver's allocations are.
class Allocation {
public:
  explicit Allocation(size_t bytes);

  /// Null once released.
  std::byte *data() const { return storage.get(); }
  size_t size() const { return bytes; }
  void release() { storage.reset(); }

private:
  struct Free {
    void operator()(std::byte *pointer) const { std::free(pointer); }
  };

  std::unique_ptr<std::byte, Free> storage;
  size_t bytes;
};

/// The GPU's global memory. An address is a tag, the number of an allocation, and an offset. The
/// tag makes host code crash if it dereferences the address. Numbers are not reused, so a stale
/// address is detected.
class DeviceMemory {
public:
  DeviceAddress allocate(size_t bytes);
  void free(DeviceAddress address);

  static bool isDeviceAddress(DeviceAddress address) { return address >> tagShift == tag; }

  /// Where the host keeps these bytes, or null unless they lie inside one live allocation.
  std::byte *find(DeviceAddress address, size_t bytes) const {
    const Allocation *allocation = allocationAt(address);
    const size_t offset = offsetOf(address);
    if (!allocation || !allocation->data() || bytes > allocation->size() ||
        offset > allocation->size() - bytes)
      return nullptr;
    return allocation->data() + offset;
  }

  /// Why `find` failed, as the predicate of a sentence.
  std::string explainMiss(DeviceAddress address, size_t bytes) const;

private:
  /// Outside the address space of a process on both x86-64 and AArch64.
  static constexpr DeviceAddress tag = 0x81;
  static constexpr int tagShift = 55;
  /// Allows 32 GiB in an allocation, and a million allocations.
  static constexpr int offsetBits = 35;

  static size_t offsetOf(DeviceAddress address) { return address % (1ULL << offsetBits); }
  static size_t numberOf(DeviceAddress address) {
    return (address - (tag << tagShift)) >> offsetBits;
  }

  const Allocation *allocationAt(DeviceAddress address) const {
    return numberOf(address) < allocations.size() ? &allocations[numberOf(address)] : nullptr;
  }

  std::vector<Allocation> allocations;
};

} // namespace modelc::cuda::simulation
