#include "ir/graph/size_facts.h"

#include "ir/expr/index.h"
#include "ir/expr/polynomial.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// Arithmetic on constants beyond this could overflow, and no extent comes near it.
constexpr int64_t largestUsefulConstant = int64_t{1} << 31;

bool isModest(int64_t value) {
  return value > -largestUsefulConstant && value < largestUsefulConstant;
}

bool isModest(const Expr &e) { return !e.isConstant() || isModest(*e.asInteger()); }

bool comparesSizes(const Expr &e) {
  return isComparison(e.op()) && e.operand(0).dtype() == DType::Index && isModest(e.operand(0)) &&
         isModest(e.operand(1));
}

template <class Change> Expr withChangedOperands(const Expr &e, const Change &change) {
  Exprs operands(e.operands().size());
  std::ranges::transform(e.operands(), operands.begin(), change);
  return withOperands(e, std::move(operands));
}

size_t countNodes(const Expr &e) {
  size_t count = 0;
  visit({e}, [&](const Expr &) { ++count; });
  return count;
}

} // namespace

void SizeFacts::learn(const Expr &condition) {
  if (condition.isConstant() || !conditions.insert(condition).second)
    return;
  const Exprs &parts = condition.operands();
  if (condition.op() == Op::And) {
    learn(parts[0]);
    learn(parts[1]);
  } else if (condition.op() == Op::Or) {
    // A broadcast of two extents that are never 1 makes them equal.
    if (proves(!parts[0]))
      learn(parts[1]);
    else if (proves(!parts[1]))
      learn(parts[0]);
  } else if (condition.op() == Op::Not && comparesSizes(parts[0])) {
    const Expr &a = parts[0].operand(0), &b = parts[0].operand(1);
    if (parts[0].op() != Op::Equal)
      learn(parts[0].op() == Op::Less ? a >= b : a > b);
    else if (proves(a >= b))
      learn(a > b);
  } else if (comparesSizes(condition) && condition.op() == Op::Equal) {
    learnEqual(parts[0], parts[1]);
  } else if (comparesSizes(condition)) {
    learnNonNegative(withEqualities(parts[1] - parts[0] - (condition.op() == Op::Less ? 1 : 0)));
  }
}

void SizeFacts::learnFrom(const Node &composite) {
  for (const Node &primitive : *bodyOf(composite))
    if (const auto *requirement = primitive.as<Requirement>())
      learn(requirement->condition);
  for (const Value &output : composite.outputs) {
    if (!output.defined())
      continue;
    for (const Expr &extent : output.shape())
      for (const Polynomial polynomial(extent); const Term &term : polynomial.terms())
        factorsOfExtents.insert(term.factors.begin(), term.factors.end());
  }
}

/// Solves the equation for its most complicated linear factor, which can then be substituted away.
void SizeFacts::learnEqual(const Expr &a, const Expr &b) {
  const Expr difference = withEqualities(a - b);
  std::optional<std::pair<Expr, Expr>> solution;
  for (const Polynomial polynomial(difference); const Term &term : polynomial.terms()) {
    if (term.factors.size() != 1 || std::abs(term.coefficient) != 1)
      continue;
    const Expr &factor = term.factors[0];
    const Expr rest = factor - difference * term.coefficient;
    if (!dependsOn(rest, factor) && (!solution || countNodes(factor) > countNodes(solution->first)))
      solution = {factor, rest};
  }
  if (!solution)
    return;
  const auto &[factor, rest] = *solution;
  const int64_t least = withBounds(factor).bounds().min;
  equalities[factor] = rest;
  equated.clear();
  if (isModest(least))
    learnNonNegative(rest - least);
}

void SizeFacts::learnNonNegative(const Expr &index) {
  const Polynomial polynomial(index);
  std::vector<Term> terms = polynomial.terms();
  int64_t offset = 0;
  if (!terms.empty() && terms.back().factors.empty()) {
    offset = terms.back().coefficient;
    terms.pop_back();
  }
  if (terms.size() != 1 || !isModest(offset) || !isModest(terms[0].coefficient))
    return;
  const auto &[coefficient, factors] = terms[0];
  const Interval range = coefficient > 0 ? Interval{.min = -floorDivide(offset, coefficient)}
                                         : Interval{.max = floorDivide(offset, -coefficient)};
  if (factors.size() == 1)
    learnBounds(factors[0], range);
  else if (range.min > 0 && std::ranges::all_of(factors, provablyNonNegative))
    for (const Expr &factor : factors)
      learnBounds(factor, {.min = 1});
}

void SizeFacts::learnBounds(const Expr &factor, Interval range) {
  const Interval before = withBounds(factor).bounds();
  const Interval after{std::max(before.min, range.min), std::min(before.max, range.max)};
  if (after.min > after.max || (after.min == before.min && after.max == before.max))
    return;

  // Passes a lower bound on to the operands, since other extents use the same symbols.
  const Exprs &parts = factor.operands();
  if (after.min > before.min && factor.op() == Op::Div && parts[1].isConstant() &&
      isModest(parts[1]))
    learnNonNegative(parts[0] - parts[1] * after.min);
  if (after.min > before.min && factor.op() == Op::Max && provably(parts[1] < after.min))
    learnNonNegative(parts[0] - after.min);
  if (after.min > before.min && factor.op() == Op::Min)
    for (const Expr &part : parts)
      if (isModest(part))
        learnNonNegative(part - after.min);
  bounds[factor] = after;
  bounded.clear();
}

Expr SizeFacts::withEqualities(const Expr &e) const {
  if (equalities.empty() || e.isConstant())
    return e;
  // An expression maps to itself while it is being rewritten, which stops cyclic equalities.
  if (const auto [entry, isNew] = equated.try_emplace(e, e); !isNew)
    return entry->second;
  Expr result = withChangedOperands(e, [&](const Expr &part) { return withEqualities(part); });
  for (const Expr &form : {e, result})
    if (const auto found = equalities.find(form); found != equalities.end())
      return equated[e] = withEqualities(found->second);
  return equated[e] = result;
}

/// Puts a symbol with the learnt bounds in the place of a factor, so that the simplifier uses them.
Expr SizeFacts::withBounds(const Expr &e) const {
  if (bounds.empty() || e.isConstant())
    return e;
  if (const auto found = bounded.find(e); found != bounded.end())
    return found->second;
  Expr result = withChangedOperands(e, [&](const Expr &part) { return withBounds(part); });
  if (const auto found = bounds.find(e); found != bounds.end()) {
    const Interval derived = result.bounds(), learnt = found->second;
    const Interval both{std::max(derived.min, learnt.min), std::min(derived.max, learnt.max)};
    if ((both.min > derived.min || both.max < derived.max) && both.min <= both.max)
      result = symbol(fmt::format("bounded#{}", bounded.size()), both);
  }
  return bounded[e] = result;
}

bool SizeFacts::proves(const Expr &condition) const {
  if (condition.isConstant() || conditions.contains(condition))
    return !condition.is(0);
  const Exprs &parts = condition.operands();
  if (condition.op() == Op::And)
    return proves(parts[0]) && proves(parts[1]);
  if (condition.op() == Op::Or)
    return proves(parts[0]) || proves(parts[1]);
  if (condition.op() == Op::Not && parts[0].op() == Op::Or)
    return proves(!parts[0].operand(0)) && proves(!parts[0].operand(1));
  return provably(withBounds(condition)) || provably(withBounds(withEqualities(condition)));
}

Expr SizeFacts::simplify(const Expr &root) const {
  if (conditions.empty() || root.readsMemory())
    return root;
  const auto decide = [&](const Expr &e) -> Expr {
    const Exprs &parts = e.operands();
    if (e.dtype() == DType::Bool && !e.isConstant())
      return proves(e) ? true : proves(!e) ? false : e;
    if ((e.op() != Op::Min && e.op() != Op::Max) || e.dtype() != DType::Index)
      return e;
    const size_t ifOrdered = e.op() == Op::Min ? 0 : 1;
    return proves(parts[0] <= parts[1])   ? parts[ifOrdered]
           : proves(parts[1] <= parts[0]) ? parts[1 - ifOrdered]
                                          : e;
  };
  Substitution done;
  const auto rebuild = [&](this const auto &self, const Expr &e) -> Expr {
    if (e.operands().empty() || factorsOfExtents.contains(e))
      return e;
    if (const auto found = done.find(e); found != done.end())
      return found->second;
    return done[e] = decide(withChangedOperands(e, self));
  };
  return rebuild(root);
}

} // namespace modelc
