#include "onnx/import/control/assumptions.h"

#include "ir/expr/rewrite.h"

#include <algorithm>

namespace modelc {
namespace {

/// Enough to try every combination of six comparisons.
constexpr int maxCaseSplits = 128;

/// An atom of the condition: a boolean subexpression that contains no other.
Expr innermostTest(const Expr &condition) {
  Expr test;
  visit({condition}, [&](const Expr &e) {
    if (!test.defined() && e.dtype() == DType::Bool && !e.isConstant())
      test = e;
  });
  return test;
}

bool isSatisfiable(const Expr &condition, int &budget) {
  if (condition.isConstant())
    return condition.is(1);
  if (--budget < 0)
    return true;
  const Expr test = innermostTest(condition);
  return isSatisfiable(substitute(condition, {{test, true}}), budget) ||
         isSatisfiable(substitute(condition, {{test, false}}), budget);
}

} // namespace

void Assumptions::add(const Expr &condition) {
  if (!condition.is(1))
    conditions.push_back(condition);
}

bool Assumptions::allows(const Expr &condition) const {
  if (std::ranges::contains(conditions, !condition))
    return false;
  const Exprs symbols = collect({condition}, Op::Symbol);
  Expr all = condition;
  for (const Expr &known : conditions)
    if (dependsOnAny(known, symbols))
      all = all & known;
  int budget = maxCaseSplits;
  return isSatisfiable(all, budget);
}

Operands Assumptions::narrow(Operands operands) const {
  for (Operand &operand : operands)
    if (const auto *choice = std::get_if<Choice>(&operand))
      operand = narrow(*choice);
  return operands;
}

Operand Assumptions::narrow(Choice choice) const {
  std::vector<Alternative> possible;
  for (const Alternative &alternative : choice.alternatives) {
    if (std::ranges::contains(conditions, alternative.holds))
      return alternative.operand;
    if (allows(alternative.holds))
      possible.push_back(alternative);
  }
  // If no alternative is possible, this code is unreachable, so any of them will do.
  if (possible.size() <= 1)
    return (possible.empty() ? choice.alternatives : possible).front().operand;
  choice.alternatives = std::move(possible);
  return choice;
}

} // namespace modelc
