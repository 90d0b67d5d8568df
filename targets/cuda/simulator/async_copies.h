// Simulates one thread's asynchronous copies to shared memory (cp.async).
#pragma once

#include "cuda/simulator/kernel_abi.h"

#include <cstring>
#include <vector>

namespace modelc::cuda::simulation {

/// A destination is poisoned when its copy starts and filled only when it is awaited, so a kernel
/// that reads or reuses it too soon gets wrong results.
class AsyncCopies {
public:
  void start(void *to, const void *from) {
    poison(to, copiedBytes);
    copies.push_back({to, from, committedGroups});
  }

  void commit() { ++committedGroups; }

  void await(int pendingGroups) {
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group < committedGroups - pendingGroups; ++copy) {
      if (copy->from)
        std::memcpy(copy->to, copy->from, copiedBytes);
      else
        std::memset(copy->to, 0, copiedBytes);
    }
    copies.erase(copies.begin(), copy);
  }

  bool arePending() const { return !copies.empty(); }

private:
  static constexpr int copiedBytes = 16;

  struct Copy {
    void *to;
    const void *from;
    long long group;
  };

  std::vector<Copy> copies;
  long long committedGroups = 0;
};

} // namespace modelc::cuda::simulation
