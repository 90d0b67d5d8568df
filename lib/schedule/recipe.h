// What a target gives the scheduler: for each kernel, the ways in which it can be built.
#pragma once

#include "fusion/fused_kernel.h"
#include "kernel/launch.h"
#include "kernel/level_set.h"
#include "machine/machine.h"
#include "schedule/choice.h"
#include "schedule/packing.h"

#include <map>
#include <unordered_set>

namespace modelc {

/// The tensors that a launch must take at any address.
using Unaligned = std::unordered_set<Value>;

/// A chosen schedule, for the sizes at which its guard holds.
struct Recipe {
  /// The configuration's name.
  std::string schedule;
  std::function<Launch(const Unaligned &)> build;
  /// What must run before it, to prepare its operands.
  std::vector<Loops> preparations;
  Expr guard = true;
  /// These run after the preparations, and write partial results for the launch from `build`.
  std::vector<std::function<Launch(const Unaligned &)>> earlierStages;
};

/// The first whose guard holds runs. The last guard must always hold.
using Recipes = std::vector<Recipe>;

/// What a target needs to choose among one kernel's candidates.
struct ScheduleContext {
  const Machine &machine;
  /// The digest of the kernel's structure.
  std::string key;
  const Tuning &tuning;
  /// For the OperandPacker. Null unless there are several CPU levels.
  PackedWeights *packed = nullptr;
  /// Where to note, by their keys, the choices that are meant for some sizes only.
  std::map<std::string, Expr> *choiceConditions = nullptr;

  /// A kernel that chooses more than once tells its choices apart by `part`.
  template <class Config>
  Config choose(const Candidates<Config> &candidates, const std::string &part = "",
                const Expr &condition = true) const {
    const std::string ownKey = part.empty() ? key : key + "/" + part;
    if (choiceConditions && !condition.is(1))
      (*choiceConditions)[ownKey] = condition;
    return modelc::choose(ownKey, candidates, tuning);
  }
};

struct ScheduleTarget {
  Machine machine;
  std::function<Recipes(const FusedKernel &, const ScheduleContext &)> recipesFor;
  Tuning tuning;
  /// What its schedules assume of a tensor that is not Unaligned.
  int64_t alignment = 1;
  /// The lower CPU levels that differ from this one only in dot instructions and prefetching.
  LevelSet bases = LevelSet::none();
};

} // namespace modelc
