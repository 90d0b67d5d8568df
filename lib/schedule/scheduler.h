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
  Scheduler(const ScheduleTarget &target, Unaligned boundary)
      : target(target), boundary(std::move(boundary)) {}

  /// The calls that prepare what all of the kernel's variants read, unless an earlier kernel's
  /// have, and then its own.
  Calls schedule(const FusedKernel &kernel);

  /// To be called where a loop starts or ends: what was prepared may be stale there, or not exist.
  void forgetPreparedOperands() { prepared.clear(); }

private:
  Calls fetch(const FusedKernel &kernel);
  Calls build(const FusedKernel &kernel, const std::string &key);
  /// One for aligned tensors and, if it must differ and no later recipe stands in, one for any.
  std::vector<Variant> variantsOf(const Recipe &recipe, bool hasStandIn, const FusedKernel &kernel);
  Unaligned exposedIn(const Launch &launch) const;

  const ScheduleTarget &target;
  Unaligned boundary;
  ScheduleCache cache;
  /// The launches that have prepared an operand, by the first tensor that they read.
  std::unordered_map<Value, std::vector<Launch>> prepared;
};

} // namespace modelc
