#include "tune/call_map.h"

#include "ir/expr/shape.h"
#include "support/text.h"
#include "tune/workload.h"

#include <fmt/ranges.h>

#include <ranges>

namespace modelc {
namespace {

/// Enough to recognize a kernel by.
constexpr size_t mostOperatorsNamed = 4;

/// The key of a choice is its kernel's, and perhaps a slash and a part.
std::string kernelKeyOf(const std::string &key) { return key.substr(0, key.find('/')); }

/// "MatMul+Add: float32[128,384] to float32[128,1536]".
std::string describe(const Call &call) {
  const auto typeOf = [](const Value &tensor) {
    return fmt::format("{}{}", tensor.dtype(), toString(tensor.shape()));
  };
  const auto operators = call.origins | std::views::transform(&Origin::opType);
  const Launch &launch = call.fallback();
  const auto input = std::ranges::find_if_not(launch.inputs, &Value::constant);
  return printable(fmt::format(
      "{}{}: {} to {}", fmt::join(operators | std::views::take(mostOperatorsNamed), "+"),
      operators.size() > mostOperatorsNamed ? "+..." : "",
      input == launch.inputs.end() ? "constants" : typeOf(*input), typeOf(launch.outputs.back())));
}

std::string schedulesOf(const Variant &variant) {
  std::string names;
  for (const Launch &launch : variant.launches)
    for (const auto &[name, detail] : launch.details)
      if (name == "schedule")
        names += std::get<std::string>(detail) + "\n";
  return names;
}

} // namespace

CallMap::CallMap(const Plan &plan, size_t level, Decisions given) : decisions(std::move(given)) {
  std::map<std::string, std::set<size_t>> callsOfKernel;
  forEachStep(plan.steps, [&](const Step &step) {
    const auto *called = std::get_if<CallStep>(&step.kind);
    if (!called)
      return;
    callOfEntry.insert(callOfEntry.end(), entriesOf(called->call).size(), calls.size());
    const Call call = called->call.atLevel(level);
    CallSummary &summary = calls.emplace_back();
    if (call.keys.empty() || call.variants.empty())
      return;
    for (const std::string &key : call.keys)
      callsOfKernel[key].insert(calls.size() - 1);
    conditions.insert(call.choiceConditions.begin(), call.choiceConditions.end());
    summary.description = describe(call);
    for (const Variant &variant : call.variants)
      summary.variants.push_back({call.condition & variant.guard, schedulesOf(variant)});
  });
  for (const auto &[key, decision] : decisions)
    callsOfChoice[key] = callsOfKernel[kernelKeyOf(key)];
}

/// A schedule that names no variant, as that of a second sibling, is taken to shape the last.
bool CallMap::CallSummary::runsSchedule(const std::string &name,
                                        const DimensionValues &dimensions) const {
  const auto isNamed = [&](const VariantSummary &one) { return one.schedules.contains(name); };
  for (const VariantSummary &variant : variants) {
    const std::optional<int64_t> holds = valueAt(variant.guard, dimensions);
    if (holds != 0 && isNamed(variant))
      return true;
    if (holds == 1)
      return &variant == &variants.back() && std::ranges::none_of(variants, isNamed);
  }
  return false;
}

std::vector<KernelChoice> CallMap::choicesAt(const DimensionValues &dimensions) const {
  std::vector<KernelChoice> choices;
  for (const auto &[key, decision] : decisions) {
    if (conditions.contains(key) && valueAt(conditions.at(key), dimensions) == 0)
      continue;
    const std::set<size_t> &shaped = callsOfChoice.at(key);
    // A kernel's own call comes after its preparations'.
    if (!shaped.empty() && calls[*shaped.rbegin()].runsSchedule(decision.schedule, dimensions))
      choices.push_back({key, calls[*shaped.rbegin()].description, decision.candidates,
                         decision.schedule, shaped});
  }
  return choices;
}

ChoiceTimes CallMap::timesOfChoices(std::span<const double> entryMs) const {
  std::vector<double> callMs(calls.size());
  for (size_t entry = 0; entry < entryMs.size(); ++entry)
    callMs[callOfEntry[entry]] += entryMs[entry];
  ChoiceTimes times;
  for (const auto &[key, shaped] : callsOfChoice)
    for (const size_t call : shaped)
      if (callMs[call] > 0)
        times[key] += callMs[call];
  return times;
}

} // namespace modelc
