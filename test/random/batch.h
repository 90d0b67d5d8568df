// Checks random test cases on a target. Many cases share one model, since compiling takes most of
// the time.
#pragma once

#include "driver/compile.h"
#include "random/case.h"

namespace modelc::test {

struct RoundTarget {
  std::string name;
  CompileOptions options;
  /// Whether to pin some nodes of each case to the CPU.
  bool isMixed = false;
};

/// Each level of the instruction set that this machine has, the schedules for every vector unit,
/// libraries of several levels, and simulated CUDA in each precision. Cases go to them in turn.
std::vector<RoundTarget> roundTargets();

/// The cases of `count` seeds in a row.
struct Batch {
  uint64_t first = 0;
  uint64_t count = 1;
};

std::vector<Case> casesOf(const Batch &batch, const RoundTarget &target);

/// Pins about one in `oneIn` of the nodes that the passes leave to the CPU. A node's name decides,
/// so a case has the same pins alone as in its batch.
CompileOptions withRandomPins(const Graph &graph, CompileOptions options, size_t oneIn);

/// Compiles the cases, and runs them with the guard page at each end in turn. Returns a line for
/// each wrong output. Any other fault is an exception, or kills the process.
std::string checkCases(const std::vector<Case> &cases, const RoundTarget &target);

} // namespace modelc::test
