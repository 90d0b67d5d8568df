#pragma once

#include "ir/graph/graph.h"
#include "passes/pass_log.h"

namespace modelc {

struct Pass {
  std::string name;
  std::string summary;
  /// Returns whether it changed anything.
  std::function<bool(Graph &)> run;
};

using Passes = std::vector<Pass>;

/// The graph passes in the order they run, with `added` in its place among them.
Passes standardPasses(const Passes &added = {});

/// Verifies the graph after each change.
void runPasses(Graph &graph, const Passes &passes, PassLog &log);

} // namespace modelc
