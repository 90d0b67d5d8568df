// Regroups the memory accesses of a block's threads into warp instructions, to measure coalescing
// and bank conflicts.
#pragma once

#include "cuda/simulator/kernel_abi.h"
#include "cuda/simulator/simulator.h"

#include <map>
#include <vector>

namespace modelc::cuda::simulation {

/// Lanes are taken to be in one instruction when they make the same access of a source line for the
/// same time since the warp last met.
class AccessTrace {
public:
  explicit AccessTrace(unsigned threads) : syncCounts(threads), repeats(threads) {}

  void note(unsigned thread, Access access, int line);
  /// The thread meets the rest of its warp, to use the tensor cores or for any other reason.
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
  /// The meeting at which each warp last used the tensor cores.
  std::map<unsigned, long long> lastProducts;
  /// The access of each lane that takes part.
  std::map<Instruction, std::map<unsigned, Access>> instructions;
};

} // namespace modelc::cuda::simulation
