// What a fused kernel is scheduled into: several ways to compute it, of which a run takes one.
#pragma once

#include "ir/graph/graph.h"
#include "kernel/launch.h"
#include "kernel/level_set.h"

#include <map>

namespace modelc {

/// One way to carry out a call.
struct Variant {
  /// In order. The last computes the call's results. Any before it prepare operands, which a later
  /// call may read too if it does so under the same condition.
  std::vector<Launch> launches;
  /// The variant is taken only if `guard` holds, all its buffers have this alignment, and the model
  /// runs at one of these CPU levels.
  Expr guard = true;
  int64_t alignment = 1;
  LevelSet levels;
};

/// Runs the first variant that applies. Those of the same CPU levels lie together, and the last of
/// them always applies. At a level that has none, nothing runs.
struct Call {
  std::vector<Variant> variants;
  Origins origins;
  /// The keys of the kernels whose choices shaped it: its own, its preparations' and, if it is a
  /// preparation itself, its reader's. The tuner charges the call's time to each.
  std::vector<std::string> keys;
  /// Of the choices that are meant for some sizes only, by their keys.
  std::map<std::string, Expr> choiceConditions;
  /// Where this does not hold, nothing runs: other calls then do its work.
  Expr condition = true;

  /// The last launch of the last variant.
  const Launch &fallback() const { return variants.back().launches.back(); }
  Launch &fallback() { return variants.back().launches.back(); }

  /// Of all its variants.
  LevelSet levels() const;
  /// With only the variants of one level.
  Call atLevel(size_t level) const;
};

using Calls = std::vector<Call>;

/// Calls `action` on each launch of each variant, in order.
template <class SomeCall, class Action> void forEachLaunch(SomeCall &call, const Action &action) {
  for (auto &variant : call.variants)
    for (auto &launch : variant.launches)
      action(launch);
}

/// The condition on the dimensions under which the variant that runs reads a tensor. Undefined if
/// that also depends on alignment, or if a variant that does not read it follows one that does. The
/// variants must be of one level.
Expr whenRead(const Call &call, const Value &tensor);

/// The launches of a call's variants that do the same job. It is one entry of the graph JSON's
/// `kernels`, and one event for a run's observer.
struct CallEntry {
  struct Version {
    const Launch *launch;
    /// The first version whose guard, alignment and levels hold runs. If none holds, none runs.
    Expr guard;
    int64_t alignment;
    LevelSet levels;
  };
  std::vector<Version> versions;

  /// Of all versions.
  Values inputs() const;
  Values outputs() const;
};

/// One for each operand that some variant prepares, and then one for the results.
std::vector<CallEntry> entriesOf(const Call &call);

} // namespace modelc
