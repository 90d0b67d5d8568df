// Schedules each kernel for every CPU level of the library, and merges the results into one list of
// calls. The levels share their weights, their temporaries, and code that would be the same.
#pragma once

#include "schedule/scheduler.h"

#include <span>

namespace modelc {

/// Takes the kernels of one region, in order.
class LevelScheduler {
public:
  /// There is a target for each level. With just one, as for a GPU, this is a plain Scheduler.
  LevelScheduler(std::span<const ScheduleTarget> targets, const Unaligned &boundary);
  LevelScheduler(const LevelScheduler &) = delete;
  LevelScheduler &operator=(const LevelScheduler &) = delete;

  /// As Scheduler::schedule(), but a call that prepares an operand may be only for some levels.
  Calls schedule(const FusedKernel &kernel);
  void forgetPreparedOperands();

private:
  /// Has the calls of one level use the tensors of `merged` where those can stand in.
  void shareTensors(Calls &calls, const Calls &merged);
  /// Has a launch use the code of a lower level in `merged`, if its own would be no better.
  void shareCode(Launch &launch, const Call &merged) const;
  /// Adds the calls of one level to those of the lower ones.
  void merge(Calls calls, size_t level, Calls &merged) const;

  std::span<const ScheduleTarget> targets;
  std::vector<Scheduler> schedulers;
  PackedWeights packed;
  /// For a level's temporary, that of a lower level. A later kernel may read it too.
  std::unordered_map<Value, Value> standIns;
};

} // namespace modelc
