#include "random/case.h"

#include "random/steps.h"
#include "runner/compare.h"

#include <fmt/ranges.h>

namespace modelc::test {
namespace {

/// A step that fits at all does so within this many draws of its operands and attributes.
constexpr int triesPerStep = 40;

const Step &pickStep(Draft &draft) {
  std::vector<const Step *> tickets;
  for (const Step &step : allSteps())
    tickets.insert(tickets.end(), step.weight, &step);
  return *draft.pick(tickets);
}

/// Leaves the draft as it was if `change` does not fit.
bool attempt(Draft &draft, const std::function<void(Draft &)> &change) {
  Draft changed = draft;
  try {
    change(changed);
  } catch (const Misfit &) {
    return false;
  }
  draft = std::move(changed);
  return true;
}

void take(Draft &draft, const Step &step, const Operand &x) {
  require(x.rank() >= step.leastRank && std::ranges::contains(step.types, x.type));
  draft.keep(step.add(draft, x), step.name);
}

void addAnyStep(Draft &draft) {
  const auto add = [](Draft &d) {
    // Recent values make chains, and older ones make diamonds.
    const Operand x = d.oneIn(4) ? d.pick(d.values()) : d.values().back();
    take(d, pickStep(d), x);
  };
  for (int i = 0; i < triesPerStep; ++i)
    if (attempt(draft, add))
      return;
}

/// An input of a type and rank that suit `step`, and that step.
void open(Draft &draft, const Step &step) {
  const DType type = draft.pick(step.types);
  const Shape shape = draft.edgeShape(draft.between(step.leastRank, step.mostRank));
  draft.keep(draft.input(type, shape, draft.oneIn(3) ? Contents::anything() : Contents{}));
  if (draft.oneIn(5))
    addAnyStep(draft);
  take(draft, step, Operand(draft.values().back()));
}

} // namespace

void ModelText::append(const ModelText &other) {
  for (const auto list :
       {&ModelText::inputs, &ModelText::literals, &ModelText::nodes, &ModelText::outputs})
    this->*list = concat(std::move(this->*list), other.*list);
  options.constants.insert(other.options.constants.begin(), other.options.constants.end());
  options.dimensions.insert(other.options.dimensions.begin(), other.options.dimensions.end());
}

std::string ModelText::text() const {
  return fmt::format("<ir_version: 13, opset_import: [\"\" : 25]>\ng ({}) => ({})\n<{}> {{\n{}}}",
                     fmt::join(inputs, ", "), fmt::join(outputs, ", "), fmt::join(literals, ", "),
                     fmt::join(nodes, ""));
}

Case randomCase(uint64_t seed, const CaseOptions &options) {
  std::mt19937_64 random(seed);
  Draft draft(seed, random, options);
  while (draft.values().empty()) {
    const Step &step = pickStep(draft);
    for (int i = 0; i < triesPerStep && draft.values().empty(); ++i)
      attempt(draft, [&](Draft &d) { open(d, step); });
  }
  const int steps = options.steps.value_or(draft.pick({1, 1, 1, 2, 2, 3, 3, 4, 5, 10}));
  for (int i = 1; i < steps; ++i)
    addAnyStep(draft);
  return draft.finish();
}

std::optional<std::string> findMismatch(const Tensor &actual, const Tensor &expected,
                                        double error) {
  const Comparison result = compare(actual, expected, {.rtol = 0, .atol = error});
  if (result.matches)
    return std::nullopt;
  return fmt::format("{}; {:.2e} is allowed", result.summary, error);
}

} // namespace modelc::test
