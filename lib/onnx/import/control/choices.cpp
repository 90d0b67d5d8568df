#include "onnx/import/control/choices.h"

#include "onnx/import/control/branches.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_set>

namespace modelc {
namespace {

/// Up to this many independent choices, a node is imported for every combination of them.
constexpr size_t maxIndependentChoices = 4;

/// Orders alternatives: an empty optional or a sequence, and then tensors by rank.
int64_t rankOf(const Alternative &alternative) {
  const Value tensor = tensorOf(alternative.operand);
  return tensor.defined() ? static_cast<int64_t>(tensor.rank()) : -1;
}

std::string describe(const Operand &operand) {
  if (const Value tensor = tensorOf(operand); tensor.defined())
    return typeName(tensor);
  return isSequence(operand) ? "a sequence" : "empty";
}

/// "node 'If_3' (If) makes 'x' float32[n,3] or float32[n,1,3]".
std::string describe(const Choice &choice, const std::string &name,
                     std::span<const Alternative> alternatives) {
  std::vector<std::string> kinds;
  for (const Alternative &alternative : alternatives)
    kinds.push_back(describe(alternative.operand));
  return fmt::format("{} makes '{}' {}", choice.cause, printable(name), fmt::join(kinds, " or "));
}

bool passesOn(const SourceNode &node, size_t input) {
  return node.opType == "Identity" || node.opType == "Optional" ||
         (node.opType == "Loop" && input >= 2);
}

/// The positions of the operands whose alternatives the node has to tell apart.
std::vector<size_t> openChoices(const OpContext &op) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < op.operands().size(); ++i)
    if (std::holds_alternative<Choice>(op.operands()[i]) && !passesOn(op.source(), i))
      positions.push_back(i);
  return positions;
}

const Choice &choiceAt(const OpContext &op, size_t input) {
  return std::get<Choice>(op.operands()[input]);
}

/// Requires that all Choices take their lowest rank, or that all take their highest.
void requireRanksVaryTogether(const OpContext &op, bool isLowest, Section &section) {
  for (const size_t input : openChoices(op)) {
    const std::vector<Alternative> &all = choiceAt(op, input).alternatives;
    const Expr holds = (isLowest ? all.front() : all.back()).holds;
    section.requirements.push_back(
        {holds, fmt::format("{}: over {} of its inputs vary in rank, which is supported only if "
                            "they vary together, and '{}' does not; fix what decides their ranks "
                            "with --dim or --const",
                            describe(op.source()), maxIndependentChoices,
                            printable(op.source().inputs[input]))});
    section.assumptions.add(holds);
  }
}

} // namespace

Operand oneOf(std::vector<Alternative> alternatives, const std::string &cause) {
  std::erase_if(alternatives, [](const Alternative &a) { return a.holds.is(0); });
  if (alternatives.size() == 1)
    return alternatives[0].operand;
  std::ranges::stable_sort(alternatives, {}, rankOf);
  return Choice{std::move(alternatives), cause};
}

std::vector<Alternative> alternativesOf(const Operand &operand) {
  const auto *choice = std::get_if<Choice>(&operand);
  return choice ? choice->alternatives : std::vector<Alternative>{{true, operand}};
}

Operands withoutChoices(Operands operands) {
  for (Operand &operand : operands)
    operand = alternativesOf(operand).back().operand;
  return operands;
}

Values selected(OpContext &op, const Expr &condition, const Values &ifTrue, const Values &ifFalse) {
  return op.branch(condition, [&] { return ifTrue; }, [&] { return ifFalse; });
}

bool dependsOnChoice(const OpContext &op) { return !openChoices(op).empty(); }

Operands importForEachAlternative(OpContext &op, const ImportAgain &importAgain) {
  const std::vector<size_t> inputs = openChoices(op);
  std::unordered_set<Expr> independent;
  for (const size_t input : inputs)
    independent.insert(choiceAt(op, input).alternatives[0].holds);

  // Branches on the first alternative only. Importing each side again handles the remaining
  // alternatives and operands.
  const Choice &choice = choiceAt(op, inputs[0]);
  const std::span<const Alternative> alternatives = choice.alternatives;
  const auto side = [&](bool isFirst) {
    const auto prepare = [&, isFirst](Section &section) {
      if (independent.size() > maxIndependentChoices)
        requireRanksVaryTogether(op, isFirst, section);
    };
    return Side{describe(choice, op.source().inputs[inputs[0]],
                         isFirst ? alternatives.first(1) : alternatives.subspan(1)),
                [&, prepare](const Expr &condition) { return importAgain(condition, prepare); }};
  };
  return importBranches(op, {alternatives[0].holds, side(true), side(false), choice.cause, true});
}

Value settleOutput(OpContext &op, const Operand &operand, const SourceGraph &graph,
                   const std::string &name) {
  const auto *choice = std::get_if<Choice>(&operand);
  if (!choice)
    return tensorOf(operand);
  const std::vector<Alternative> &all = choice->alternatives;
  if (rankOf(all.front()) < 0)
    return {};

  std::vector<Alternative> kept = all;
  if (rankOf(all.front()) != rankOf(all.back())) {
    const auto declared = graph.outputShapes.find(name);
    std::erase_if(kept, [&](const Alternative &alternative) {
      return declared == graph.outputShapes.end() ||
             rankOf(alternative) != std::ssize(declared->second);
    });
    if (kept.empty())
      throw modelError("{}, but an output's rank must not vary", describe(*choice, name, all))
          .withNote("if dynamic dimensions or inputs decide which, fix them with --dim or --const");
    Expr holds = false;
    for (const Alternative &alternative : kept)
      holds = holds | alternative.holds;
    const std::string problem =
        fmt::format("the output '{}' must have its declared rank {}; give inputs for which {}, or "
                    "compile with --dim or --shape to fix what decides its rank",
                    printable(name), declared->second.size(), describe(*choice, name, kept));
    op.add(Requirement{holds, problem});
    op.enclosing().section.remarks.push_back(
        {{name, "If", op.position()}, "can fail a run: " + problem});
  }
  Values tensor{tensorOf(kept[0].operand)};
  for (const Alternative &alternative : kept | std::views::drop(1))
    tensor = selected(op, alternative.holds, {tensorOf(alternative.operand)}, tensor);
  return tensor[0];
}

} // namespace modelc
