// Turns fused kernels into calls. What depends on the target comes from its recipes; the rest,
// here, is the same for all: variants, alignment, and not doing the same work twice.
#pragma once

#include "schedule/call.h"
#include "schedule/recipe.h"
#include "schedule/schedule_cache.h"

namespace modelc {

/// Takes the kernels of one region, in order.
class Scheduler {
public:
  /// Tensors on the region's `boundary` may be the caller's, and so less aligned than the arena.
  Scheduler(const ScheduleTarget &target, Unaligned boundary, PackedWeights *packed)
      : target(target), boundary(std::move(boundary)), packed(packed) {}

  /// The calls that prepare what all of the kernel's variants read, and then its own. No operand is
  /// prepared that an earlier kernel has left ready.
  Calls schedule(const FusedKernel &kernel);

  /// To be called where a loop starts or ends: what was prepared may be stale there, or not exist.
  void forgetPreparedOperands() { prepared.clear(); }

private:
  /// A launch that has prepared an operand, wherever `condition` holds.
  struct Prepared {
    Launch launch;
    Expr condition;
  };

  /// If an earlier launch has made what `preparation` would under `condition`, makes the calls read
  /// that and returns true. Otherwise remembers this one.
  bool reuseEarlier(const Launch &preparation, const Expr &condition, Calls &calls);
  Calls scheduleIf(const Expr &condition, const FusedKernel &kernel);
  Calls fetch(const FusedKernel &kernel);
  Calls build(const FusedKernel &kernel, const std::string &key);
  /// One for aligned tensors and, if it must differ and no later recipe stands in, one for any.
  std::vector<Variant> variantsOf(const Recipe &recipe, bool hasStandIn, const FusedKernel &kernel);
  Unaligned exposedIn(const Launch &launch) const;

  const ScheduleTarget &target;
  Unaligned boundary;
  PackedWeights *packed;
  ScheduleCache cache;
  /// By the first tensor that each reads.
  std::unordered_map<Value, std::vector<Prepared>> prepared;
};

} // namespace modelc
