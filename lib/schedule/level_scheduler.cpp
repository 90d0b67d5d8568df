#include "schedule/level_scheduler.h"

#include "ir/expr/rewrite.h"

#include <algorithm>
#include <cstring>
#include <ranges>

namespace modelc {
namespace {

/// What a kernel's calls prepare for its last launches, each once.
Values temporariesOf(const Calls &calls) {
  Values temporaries;
  for (const Call &call : calls)
    for (const Variant &variant : call.variants)
      for (const Launch &launch : variant.launches)
        if ((&call != &calls.back() || &launch != &variant.launches.back()) &&
            !std::ranges::contains(temporaries, launch.outputs.front()))
          temporaries.push_back(launch.outputs.front());
  return temporaries;
}

Values constantsOf(const Calls &calls) {
  Values constants;
  for (const Call &call : calls)
    forEachLaunch(call, [&](const Launch &launch) {
      for (const Value &input : launch.inputs)
        if (input.constant() && !std::ranges::contains(constants, input))
          constants.push_back(input);
    });
  return constants;
}

bool haveSameType(const Value &a, const Value &b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape();
}

bool areEqualConstants(const Value &a, const Value &b) {
  const std::span left = a.constant()->heldBytes(), right = b.constant()->heldBytes();
  return haveSameType(a, b) && left.size() == right.size() &&
         (left.data() == right.data() || std::memcmp(left.data(), right.data(), left.size()) == 0);
}

bool hasDots(const Kernel &kernel) {
  Exprs expressions;
  Block body = kernel.body;
  changeBlock(body, [&](const Expr &e) { return expressions.emplace_back(e); });
  return !collect(expressions, Op::Dot).empty();
}

bool isSameLaunch(const Launch &a, const Launch &b) {
  return a.kernel == b.kernel && a.inputs == b.inputs && a.outputs == b.outputs &&
         a.checks == b.checks;
}

bool isSameVariant(const Variant &a, const Variant &b) {
  return a.guard == b.guard && a.alignment == b.alignment &&
         std::ranges::equal(a.launches, b.launches, isSameLaunch);
}

/// Adds the variants of one level, or just that level to a group that has the same.
void addVariants(std::vector<Variant> variants, size_t level, Call &merged) {
  const auto haveSameLevels = [](const Variant &a, const Variant &b) {
    return a.levels == b.levels;
  };
  for (const auto &group : merged.variants | std::views::chunk_by(haveSameLevels)) {
    if (std::ranges::equal(group, variants, isSameVariant)) {
      for (Variant &variant : group)
        variant.levels |= LevelSet::of(level);
      return;
    }
  }
  for (Variant &variant : variants)
    merged.variants.emplace_back(std::move(variant)).levels = LevelSet::of(level);
}

} // namespace

LevelScheduler::LevelScheduler(std::span<const ScheduleTarget> targets, const Unaligned &boundary)
    : targets(targets) {
  for (const ScheduleTarget &target : targets)
    schedulers.emplace_back(target, boundary, targets.size() > 1 ? &packed : nullptr);
}

Calls LevelScheduler::schedule(const FusedKernel &kernel) {
  if (schedulers.size() == 1)
    return schedulers.front().schedule(kernel);
  Calls merged{{.origins = kernel.origins}};
  for (size_t level = 0; level < schedulers.size(); ++level) {
    Calls calls = schedulers[level].schedule(kernel);
    shareTensors(calls, merged);
    merge(std::move(calls), level, merged);
  }
  packed.clear();
  return merged;
}

void LevelScheduler::forgetPreparedOperands() {
  std::ranges::for_each(schedulers, &Scheduler::forgetPreparedOperands);
}

void LevelScheduler::shareTensors(Calls &calls, const Calls &merged) {
  Values unclaimed = temporariesOf(merged);
  for (const Value &own : temporariesOf(calls)) {
    const auto twin = std::ranges::find_if(unclaimed, [&](const Value &other) {
      return other.name() == own.name() && haveSameType(other, own);
    });
    if (twin != unclaimed.end()) {
      standIns.emplace(own, *twin);
      unclaimed.erase(twin);
    }
  }

  // These are not kept for later kernels, so that a second copy of a weight is freed at once.
  std::unordered_map<Value, Value> equalConstants;
  const Values earlier = constantsOf(merged);
  for (const Value &own : constantsOf(calls))
    if (const auto twin = std::ranges::find_if(earlier, std::bind_front(areEqualConstants, own));
        twin != earlier.end() && !std::ranges::contains(earlier, own))
      equalConstants.emplace(own, *twin);

  const auto replace = [&](Value &tensor) {
    const auto &replacements = tensor.constant() ? equalConstants : standIns;
    if (const auto found = replacements.find(tensor); found != replacements.end())
      tensor = found->second;
  };
  for (Call &call : calls)
    forEachLaunch(call, [&](Launch &launch) {
      std::ranges::for_each(launch.inputs, replace);
      std::ranges::for_each(launch.outputs, replace);
    });
}

void LevelScheduler::shareCode(Launch &launch, const Call &merged) const {
  const ScheduleTarget &own = targets[launch.level];
  for (const Variant &variant : merged.variants) {
    for (const Launch &other : variant.launches) {
      if (!own.bases.contains(other.level) || !isSameCode(launch, other))
        continue;
      // The same dot in the loop IR may become a better instruction.
      if (own.machine.dots.size() == targets[other.level].machine.dots.size() ||
          !hasDots(*launch.kernel)) {
        launch.kernel = other.kernel;
        launch.level = other.level;
        return;
      }
    }
  }
}

void LevelScheduler::merge(Calls calls, size_t level, Calls &merged) const {
  // Each level's calls keep their order, and the kernel's own stays the last.
  auto next = merged.begin();
  for (Call &call : calls) {
    const auto last = std::prev(merged.end());
    const auto twin = std::find_if(next, last, [&](const Call &other) {
      return other.fallback().outputs == call.fallback().outputs;
    });
    next = twin != last || &call == &calls.back() ? twin
                                                  : merged.insert(next, {.origins = call.origins});
    next->keys = concat(std::move(next->keys), call.keys);
    forEachLaunch(call, [&](Launch &launch) {
      launch.level = level;
      shareCode(launch, *next);
    });
    addVariants(std::move(call.variants), level, *next++);
  }
}

} // namespace modelc
