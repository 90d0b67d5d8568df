#include "schedule/call.h"

#include <algorithm>
#include <span>

namespace modelc {
namespace {

Values unionOf(const CallEntry &entry, Values Launch::*list) {
  Values values;
  for (const CallEntry::Version &version : entry.versions)
    for (const Value &value : version.launch->*list)
      if (!std::ranges::contains(values, value))
        values.push_back(value);
  return values;
}

/// The entry of the launches that write `operand`, whose guards rule out the variants without one.
CallEntry entryPreparing(const Values &operand, const Call &call) {
  CallEntry entry;
  Expr isReached = true;
  LevelSet current;
  for (const auto &[launches, guard, alignment, levels] : call.variants) {
    if (std::exchange(current, levels) != levels)
      isReached = true;
    const auto found = std::ranges::find(launches, operand, &Launch::outputs);
    if (found != launches.end())
      entry.versions.push_back({&*found, call.condition & isReached & guard, alignment, levels});
    else if (alignment == 1)
      isReached = isReached & !guard;
  }
  return entry;
}

} // namespace

LevelSet Call::levels() const {
  LevelSet all = LevelSet::none();
  for (const Variant &variant : variants)
    all |= variant.levels;
  return all;
}

Call Call::atLevel(size_t level) const {
  Call own{.origins = origins,
           .keys = keys,
           .choiceConditions = choiceConditions,
           .condition = condition};
  std::ranges::copy_if(variants, std::back_inserter(own.variants),
                       [&](const Variant &variant) { return variant.levels.contains(level); });
  return own;
}

Values CallEntry::inputs() const { return unionOf(*this, &Launch::inputs); }
Values CallEntry::outputs() const { return unionOf(*this, &Launch::outputs); }

Expr whenRead(const Call &call, const Value &tensor) {
  const auto reads = [&](const Variant &variant) {
    return std::ranges::any_of(variant.launches, [&](const Launch &launch) {
      return std::ranges::contains(launch.inputs, tensor);
    });
  };
  const auto first = std::ranges::find_if(call.variants, reads);
  if (!std::all_of(first, call.variants.end(), reads))
    return {};
  const std::span others(call.variants.begin(), first);
  Expr isReached = true;
  for (const Variant &variant : others) {
    const auto coversUnaligned = [&](const Variant &other) {
      return other.guard == variant.guard && other.alignment == 1;
    };
    if (std::ranges::none_of(others, coversUnaligned))
      return {};
    if (variant.alignment == 1)
      isReached = isReached & !variant.guard;
  }
  return isReached;
}

std::vector<CallEntry> entriesOf(const Call &call) {
  std::vector<CallEntry> entries;
  CallEntry results;
  for (const auto &[launches, guard, alignment, levels] : call.variants) {
    for (size_t i = 0; i + 1 < launches.size(); ++i)
      if (!std::ranges::contains(entries, launches[i].outputs, &CallEntry::outputs))
        entries.push_back(entryPreparing(launches[i].outputs, call));
    results.versions.push_back({&launches.back(), call.condition & guard, alignment, levels});
  }
  entries.push_back(std::move(results));
  return entries;
}

} // namespace modelc
