#include "onnx/import/broadcast.h"
#include "onnx/import/operators.h"
#include "support/text.h"

#include <algorithm>
#include <cctype>
#include <ranges>

namespace modelc {
namespace {

/// Names an axis: a letter, or for the axes of an ellipsis ..., -2, -1.
using Label = int;
using Labels = std::vector<Label>;

constexpr std::string_view ellipsis = "...";

Labels parseTerm(std::string_view term, int ellipsisRank) {
  Labels labels;
  while (!term.empty()) {
    if (term.starts_with(ellipsis)) {
      for (Label label = -ellipsisRank; label < 0; ++label)
        labels.push_back(label);
      term.remove_prefix(ellipsis.size());
    } else if (std::isalpha(static_cast<unsigned char>(term.front()))) {
      labels.push_back(term.front());
      term.remove_prefix(1);
    } else {
      throw modelError("the equation has an unexpected '{}'", printable(term.substr(0, 1)));
    }
  }
  return labels;
}

struct Factor {
  Value value;
  Labels labels;
};

/// Multiplies labelled tensors and sums over labels.
class Contraction {
public:
  explicit Contraction(OpContext &op) : op(op) {}

  Factor label(const Value &value, std::string_view term) {
    const auto letters = std::ssize(parseTerm(term, 0));
    const Labels labels = parseTerm(term, static_cast<int>(std::ssize(value.shape()) - letters));
    op.require(labels.size() == value.rank(), "the term '{}' does not suit the shape {}", term,
               toString(value.shape()));
    for (const auto &[label, extent] : std::views::zip(labels, value.shape())) {
      Expr &common = extents.try_emplace(label, 1).first->second;
      common = broadcastShape(op, {common}, {extent})[0];
      ++uses[label];
    }
    return {value, labels};
  }

  /// Without a term, the result has the ellipsis and then the letters that are used once.
  Labels resultLabels(const std::optional<std::string> &term) const {
    const int ellipsisRank = uses.empty() ? 0 : -uses.begin()->first;
    Labels labels = parseTerm(term.value_or(std::string(ellipsis)), ellipsisRank);
    for (const auto &[label, count] : uses)
      if (!term && label >= 0 && count == 1)
        labels.push_back(label);
    for (const Label label : labels)
      op.require(uses.contains(label) && std::ranges::count(labels, label) == 1,
                 "the equation's result repeats a label, or has one that no input has");
    return labels;
  }

  /// The product of one or two operands, summed over the labels that are not `kept`.
  Factor contract(const std::vector<Factor> &operands, const Labels &kept) {
    Labels summed;
    for (const Factor &operand : operands)
      for (const Label label : operand.labels)
        if (!std::ranges::contains(kept, label) && !std::ranges::contains(summed, label))
          summed.push_back(label);

    const auto factor = [&](const Factor &operand) {
      return [&](const Indices &at, const Indices &step) {
        return widen(element(operand, concat(kept, summed), concat(at, step)));
      };
    };
    const auto first = factor(operands.front()), second = factor(operands.back());
    const Shape shape = shapeOf(kept);
    if (summed.empty())
      return {op.map(shape,
                     [&](const Indices &at) {
                       return operands.size() == 1 ? first(at, {}) : first(at, {}) * second(at, {});
                     }),
              kept};
    if (operands.size() == 1)
      return {op.reduce(Op::Add, shape, shapeOf(summed), first), kept};
    const bool isSwapped = !kept.empty() && !std::ranges::contains(operands[1].labels, kept.back());
    return {
        op.matMul(shape, shapeOf(summed), isSwapped ? second : first, isSwapped ? first : second),
        kept};
  }

private:
  Shape shapeOf(const Labels &labels) const {
    Shape shape;
    for (const Label label : labels)
      shape.push_back(extents.at(label));
    return shape;
  }

  Expr element(const Factor &operand, const Labels &labels, const Indices &point) const {
    Indices at;
    for (const Label label : operand.labels)
      at.push_back(point[std::ranges::find(labels, label) - labels.begin()]);
    return loadBroadcast(operand.value, shapeOf(operand.labels), at);
  }

  OpContext &op;
  std::map<Label, Expr> extents;
  std::map<Label, int> uses;
};

/// The labels of the first two operands that the other operands or the result still need.
Labels stillNeeded(const std::vector<Factor> &operands, Labels needed) {
  for (const Factor &later : operands | std::views::drop(2))
    needed = concat(needed, later.labels);
  Labels kept;
  for (const Label label : concat(operands[0].labels, operands[1].labels))
    if (std::ranges::contains(needed, label) && !std::ranges::contains(kept, label))
      kept.push_back(label);
  return kept;
}

Value importEinsum(OpContext &op) {
  std::string equation = op.attr<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  Strings terms = split(equation.substr(0, arrow), ',');
  if (terms.empty()) // A lone scalar.
    terms.emplace_back();
  op.require(terms.size() == op.inputs().size(), "the equation has {} terms for {} inputs",
             terms.size(), op.inputs().size());

  Contraction contraction(op);
  std::vector<Factor> operands;
  for (const auto &[input, term] : std::views::zip(op.inputs(), terms))
    operands.push_back(contraction.label(input, term));
  const Labels result = contraction.resultLabels(
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)));
  while (operands.size() > 2) {
    operands[1] = contraction.contract({operands[0], operands[1]}, stillNeeded(operands, result));
    operands.erase(operands.begin());
  }
  return op.convert(op.input(0).dtype(), contraction.contract(operands, result).value);
}

} // namespace

Operators einsumOperators() { return {{"Einsum", importEinsum}}; }

} // namespace modelc
