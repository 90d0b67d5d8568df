// The back end "cpu", which takes every node that has code for the host.
#pragma once

#include "partition/backend.h"

namespace modelc::cpu {

/// One of the CPUs that a library has code for.
struct Level {
  Machine machine;
  /// The lower levels that differ from this one only in dot instructions and prefetching.
  LevelSet bases = LevelSet::none();
  Tuning tuning;
};

/// The best last.
using Levels = std::vector<Level>;

/// What the kernel passes know about it. They run once for all levels.
PassTarget passTargetFor(const Levels &levels, PrecisionOptions precision);

std::unique_ptr<Backend> makeBackend(PassTarget target, const Levels &levels,
                                     KernelPipeline pipeline);

} // namespace modelc::cpu
