#include "schedule/scheduler.h"

#include "schedule/work_details.h"
#include "support/error.h"

#include <algorithm>

namespace modelc {
namespace {

const Value &resultOf(const Loops &preparation) { return preparation.stores.front().buffer; }

/// Drops the recipes that can never run.
void prune(Recipes &recipes) {
  std::erase_if(recipes, [](const Recipe &recipe) { return recipe.guard.is(0); });
  const auto last = std::ranges::find(recipes, Expr(true), &Recipe::guard);
  invariant(last != recipes.end(), "every schedule of a kernel has a guard");
  recipes.erase(last + 1, recipes.end());
}

/// Removes the preparations that every recipe starts with, and returns them.
std::vector<Loops> takeCommonPreparations(Recipes &recipes) {
  std::vector<Loops> common = recipes.front().preparations;
  for (const Recipe &recipe : recipes)
    common.erase(std::ranges::mismatch(common, recipe.preparations, {}, resultOf, resultOf).in1,
                 common.end());
  for (Recipe &recipe : recipes)
    recipe.preparations.erase(recipe.preparations.begin(),
                              recipe.preparations.begin() + common.size());
  return common;
}

void describe(Launch &launch, const Recipe &recipe, const FusedKernel &kernel) {
  launch.details.emplace(launch.details.begin(), "schedule", recipe.schedule);
  if (touchesOnlyPart(kernel))
    launch.details.emplace_back("touches", "part");
}

Launch buildLaunch(const Recipe &recipe, const Unaligned &unaligned, const FusedKernel &kernel) {
  Launch launch = recipe.build(unaligned);
  launch.flops = kernel.flops();
  describe(launch, recipe, kernel);
  // The last of several stages is given all the FLOPs, but only combines the results.
  if (const auto type = multipliedType(kernel); type && recipe.earlierStages.empty())
    launch.details.emplace_back("multiplies", *type);
  if (!kernel.label.empty()) {
    Kernel labelled = *launch.kernel;
    labelled.name = kernel.label;
    launch.kernel = std::make_shared<const Kernel>(std::move(labelled));
  }
  return launch;
}

} // namespace

Calls Scheduler::schedule(const FusedKernel &kernel) {
  const auto *sequence = kernel.as<Sequence>();
  if (!sequence)
    return scheduleIf(true, kernel);
  Calls calls = scheduleIf(sequence->isSmall(), kernel);
  for (const FusedKernel &part : sequence->parts())
    calls = concat(std::move(calls), scheduleIf(!sequence->isSmall(), part));
  return calls;
}

Calls Scheduler::scheduleIf(const Expr &condition, const FusedKernel &kernel) {
  if (condition.is(0))
    return {};
  Calls calls = fetch(kernel), needed;
  for (Call &call : calls)
    call.condition = condition;
  for (size_t i = 0; i + 1 < calls.size(); ++i)
    if (!reuseEarlier(calls[i].fallback(), condition, calls))
      needed.push_back(calls[i]);

  Call &own = calls.back();
  const std::vector<Launch> &launches = own.variants.back().launches;
  for (size_t i = 0; i + 1 < launches.size();) {
    const Values operand = launches[i].outputs;
    const Expr isRead = whenRead(own, operand.front());
    if (!isRead.defined() || !reuseEarlier(launches[i], condition & isRead, calls)) {
      ++i;
      continue;
    }
    for (Variant &variant : own.variants)
      std::erase_if(variant.launches,
                    [&](const Launch &launch) { return launch.outputs == operand; });
  }
  needed.push_back(std::move(own));
  return needed;
}

bool Scheduler::reuseEarlier(const Launch &preparation, const Expr &condition, Calls &calls) {
  if (preparation.inputs.empty() || preparation.outputs.size() > 1)
    return false;
  std::vector<Prepared> &rivals = prepared[preparation.inputs.front()];
  const auto twin = std::ranges::find_if(rivals, [&](const Prepared &earlier) {
    return (earlier.condition == condition || earlier.condition.is(1)) &&
           earlier.launch.inputs == preparation.inputs && isSameCode(earlier.launch, preparation);
  });
  if (twin == rivals.end()) {
    rivals.push_back({preparation, condition});
    return false;
  }
  for (Call &call : calls)
    forEachLaunch(call, [&](Launch &launch) {
      std::ranges::replace(launch.inputs, preparation.outputs.front(),
                           twin->launch.outputs.front());
    });
  return true;
}

Calls Scheduler::fetch(const FusedKernel &kernel) {
  StructureBuilder builder;
  addStructure(builder, kernel);
  const uint64_t digest = builder.structure().digest();
  if (target.alignment > 1)
    for (const Value &tensor : builder.tensors())
      builder.add(boundary.contains(tensor));
  return cache.fetch(kernel, builder,
                     [&] { return build(kernel, fmt::format("{:016x}", digest)); });
}

Calls Scheduler::build(const FusedKernel &kernel, const std::string &key) {
  Call own{.origins = kernel.origins};
  Recipes recipes = target.recipesFor(
      kernel, {target.machine, key, target.tuning, packed, &own.choiceConditions});
  prune(recipes);
  Calls calls;
  for (Loops &preparation : takeCommonPreparations(recipes))
    calls = concat(std::move(calls), fetch({std::move(preparation), kernel.origins}));

  for (size_t i = 0; i < recipes.size(); ++i) {
    for (const Loops &preparation : recipes[i].preparations)
      own.keys = concat(std::move(own.keys), fetch({preparation, kernel.origins}).back().keys);
    // The next recipe can stand in for unaligned tensors, unless it would prepare more operands.
    const bool hasStandIn = i + 1 < recipes.size() &&
                            std::ranges::equal(recipes[i].preparations, recipes[i + 1].preparations,
                                               {}, resultOf, resultOf);
    own.variants = concat(std::move(own.variants), variantsOf(recipes[i], hasStandIn, kernel));
  }
  calls.push_back(std::move(own));
  for (Call &call : calls)
    call.keys.push_back(key);
  return calls;
}

std::vector<Variant> Scheduler::variantsOf(const Recipe &recipe, bool hasStandIn,
                                           const FusedKernel &kernel) {
  Variant ifAligned{.guard = recipe.guard}, ifUnaligned = ifAligned;
  bool needsAlignment = false;
  for (const Loops &preparation : recipe.preparations) {
    const Call call = fetch({preparation, kernel.origins}).back();
    const Variant &general = *std::ranges::find(call.variants, Expr(true), &Variant::guard);
    ifAligned.launches.push_back(general.launches.back());
    ifUnaligned.launches.push_back(call.fallback());
    needsAlignment |= &general != &call.variants.back();
  }

  const auto addLaunch = [&](const std::function<Launch(const Unaligned &)> &build) {
    const Launch &aligned = ifAligned.launches.emplace_back(build({}));
    const Unaligned exposed = exposedIn(aligned);
    ifUnaligned.launches.push_back(exposed.empty() || hasStandIn ? aligned : build(exposed));
    needsAlignment |=
        hasStandIn ? !exposed.empty() : !isSameCode(aligned, ifUnaligned.launches.back());
  };
  for (const auto &buildStage : recipe.earlierStages)
    addLaunch([&](const Unaligned &unaligned) {
      Launch stage = buildStage(unaligned);
      describe(stage, recipe, kernel);
      return stage;
    });
  addLaunch([&](const Unaligned &unaligned) { return buildLaunch(recipe, unaligned, kernel); });
  if (needsAlignment)
    ifAligned.alignment = target.alignment;
  return needsAlignment && !hasStandIn ? std::vector{ifAligned, ifUnaligned}
                                       : std::vector{ifAligned};
}

Unaligned Scheduler::exposedIn(const Launch &launch) const {
  Unaligned exposed;
  for (const Value &tensor : concat(launch.inputs, launch.outputs))
    if (target.alignment > 1 && boundary.contains(tensor))
      exposed.insert(tensor);
  return exposed;
}

} // namespace modelc
