// Regroups the memory accesses of a block's threads into warp instructions, to measure coalescing
// and bank conflicts.
#pragma once

#include "cuda/simulator/kernel_abi.h"
#include "cuda/simulator/simulator.h"

#include <map>
#include <vector>

namespace modelc::cuda::simulation {

/// Lanes' accesses count as one instruction if each is its lane's n-th of that kind, on the same
/// source line, since the warp last synchronized.
class AccessTrace {
public:
  explicit AccessTrace(unsigned threads) : syncCounts(threads), repeats(threads) {}

  void note(unsigned thread, Access access, int line);
  /// The thread synchronizes with its warp. `multiplies` says that it does so for mma.sync.
  void noteSync(unsigned thread, bool multiplies);
  void addTo(AccessReport &report) const;

private:
  struct Instruction {
    unsigned warp;
    long long sync;
    int line;
    Access::Kind kind;
    int repeat;

    auto operator<=>(const Instruction &) const = default;
  };

  /// By thread.
  std::vector<long long> syncCounts;
  std::vector<std::map<std::pair<int, Access::Kind>, int>> repeats;
  /// For each warp, its count of synchronizations when it last used the tensor cores.
  std::map<unsigned, long long> lastProducts;
  /// The access of each lane that takes part.
  std::map<Instruction, std::map<unsigned, Access>> instructions;
};

} // namespace modelc::cuda::simulation
