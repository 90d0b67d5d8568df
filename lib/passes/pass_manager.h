// The one pass manager. It runs, times, verifies and prints the passes over any stage of the IR.
#pragma once

#include "ir/graph/graph.h"
#include "ir/graph/printer.h"
#include "ir/graph/verifier.h"
#include "passes/pass_log.h"
#include "support/error.h"

namespace modelc {

/// A pass over `Ir`, which must have a verify() and a toString().
template <class Ir> struct PassOver {
  std::string name;
  std::string summary;
  /// Returns whether it changed anything. Empty if the pass is switched off.
  std::function<bool(Ir &)> run;
};

using Pass = PassOver<Graph>;
using Passes = std::vector<Pass>;

/// The graph passes in the order they run, with `added` in its place among them.
Passes standardPasses(const Passes &added = {});

/// Verifies the IR after each change. A pass that is switched off is printed only if asked for by
/// name.
template <class Ir> void runPasses(Ir &ir, const std::vector<PassOver<Ir>> &passes, PassLog &log) {
  for (const PassOver<Ir> &pass : passes) {
    try {
      if (pass.run)
        log.timed(pass.name, [&] {
          if (pass.run(ir))
            verify(ir);
        });
    } catch (const Error &error) {
      throw error.within(fmt::format("pass '{}'", pass.name));
    }
    if (pass.run || log.printAfter.contains(pass.name))
      log.after(pass.name, [&] { return toString(ir); });
  }
}

} // namespace modelc
