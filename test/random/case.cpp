#include "random/case.h"

#include "random/generators.h"
#include "runner/compare.h"

#include <fmt/ranges.h>

namespace modelc::test {
namespace {

/// A generator that fits at all does so within this many draws of its operands and attributes.
constexpr int triesPerGenerator = 40;

const Generator &pickGenerator(Draft &draft) {
  std::vector<const Generator *> tickets;
  for (const Generator &generator : allGenerators())
    tickets.insert(tickets.end(), generator.weight, &generator);
  return *draft.pick(tickets);
}

/// Leaves the draft as it was if `change` does not fit.
bool attempt(Draft &draft, const std::function<void(Draft &)> &change) {
  Draft changed = draft;
  try {
    change(changed);
  } catch (const Rejected &) {
    return false;
  }
  draft = std::move(changed);
  return true;
}

void take(Draft &draft, const Generator &generator, const Operand &x) {
  require(x.rank() >= generator.leastRank && std::ranges::contains(generator.types, x.type));
  draft.keep(generator.add(draft, x), generator.name);
}

void applyAnyGenerator(Draft &draft) {
  const auto add = [](Draft &d) {
    // Recent values make chains, and older ones make diamonds.
    const Operand x = d.oneIn(4) ? d.pick(d.values()) : d.values().back();
    take(d, pickGenerator(d), x);
  };
  for (int i = 0; i < triesPerGenerator; ++i)
    if (attempt(draft, add))
      return;
}

/// Adds an input of a type and rank that suit `generator`, and applies the generator to it.
void open(Draft &draft, const Generator &generator) {
  const DType type = draft.pick(generator.types);
  const Shape shape = draft.edgeShape(draft.between(generator.leastRank, generator.mostRank));
  draft.keep(draft.input(type, shape, draft.oneIn(3) ? Contents::anything() : Contents{}));
  if (draft.oneIn(5))
    applyAnyGenerator(draft);
  take(draft, generator, Operand(draft.values().back()));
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
    const Generator &generator = pickGenerator(draft);
    for (int i = 0; i < triesPerGenerator && draft.values().empty(); ++i)
      attempt(draft, [&](Draft &d) { open(d, generator); });
  }
  const int count = options.generatorCount.value_or(draft.pick({1, 1, 1, 2, 2, 3, 3, 4, 5, 10}));
  for (int i = 1; i < count; ++i)
    applyAnyGenerator(draft);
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
