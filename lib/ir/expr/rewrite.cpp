#include "ir/expr/rewrite.h"

#include "ir/expr/expr_node.h"
#include "support/error.h"

#include <algorithm>
#include <unordered_set>

namespace modelc {
namespace {

uint64_t variableBits(const Expr &e) { return e.get()->variableBits; }

/// Rebuilds from the leaves up, except for the subtrees for which `skips` is true.
template <class Skip, class Change>
Expr rebuild(const Expr &e, Substitution &done, const Skip &skips, const Change &change) {
  if (const auto found = done.find(e); found != done.end())
    return found->second;
  if (skips(e))
    return e;
  Exprs operands;
  operands.reserve(e.operands().size());
  for (const Expr &operand : e.operands())
    operands.push_back(rebuild(operand, done, skips, change));
  return done[e] = change(withOperands(e, std::move(operands)));
}

template <class Skip, class Action>
void walk(const Exprs &roots, const Skip &skips, const Action &action) {
  std::unordered_set<const ExprNode *> seen;
  const auto descend = [&](this const auto &self, const Expr &e) -> void {
    if (skips(e) || !seen.insert(e.get()).second)
      return;
    for (const Expr &operand : e.operands())
      self(operand);
    action(e);
  };
  for (const Expr &root : roots)
    descend(root);
}

/// False if the node's summary rules `op` out. That keeps searches out of long formulas of sizes.
bool mayContain(const Expr &e, Op op) {
  return op == Op::Load ? e.readsMemory() : op != Op::Variable || e.get()->hasVariables();
}

} // namespace

void visit(const Exprs &roots, const std::function<void(const Expr &)> &action) {
  walk(roots, [](const Expr &) { return false; }, action);
}

Exprs collect(const Exprs &roots, Op op) {
  Exprs found;
  walk(
      roots, [&](const Expr &e) { return !mayContain(e, op); },
      [&](const Expr &e) {
        if (e.op() == op)
          found.push_back(e);
      });
  return found;
}

Values loadedValues(const Exprs &roots) {
  Values values;
  std::unordered_set<Value> seen;
  for (const Expr &load : collect(roots, Op::Load))
    if (seen.insert(load.source()).second)
      values.push_back(load.source());
  return values;
}

bool dependsOn(const Expr &e, const Expr &variable) {
  std::unordered_set<const ExprNode *> seen;
  const auto search = [&](this const auto &self, const Expr &part) -> bool {
    if (part == variable)
      return true;
    if (!(variableBits(part) & variableBits(variable)) || !seen.insert(part.get()).second)
      return false;
    for (const Expr &operand : part.operands())
      if (self(operand))
        return true;
    return false;
  };
  return search(e);
}

bool dependsOnAny(const Expr &e, const Exprs &variables) {
  return std::ranges::any_of(variables, [&](const Expr &v) { return dependsOn(e, v); });
}

Expr rewrite(const Expr &e, const std::function<Expr(const Expr &)> &change) {
  Substitution done;
  return rebuild(e, done, [](const Expr &) { return false; }, change);
}

Expr substitute(const Expr &e, Substitution replacements) {
  uint64_t wanted = 0;
  bool allHaveVariables = true;
  for (const auto &[from, to] : replacements) {
    wanted |= variableBits(from);
    allHaveVariables &= variableBits(from) != 0;
  }
  const auto isUntouched = [&](const Expr &part) {
    return allHaveVariables && !(variableBits(part) & wanted);
  };
  return rebuild(e, replacements, isUntouched, std::identity());
}

Expr substitute(const Expr &e, const Exprs &from, const Exprs &to) {
  invariant(from.size() == to.size(), "a substitution of unequal lengths");
  Substitution replacements;
  for (size_t i = 0; i < from.size(); ++i)
    replacements.emplace(from[i], to[i]);
  return substitute(e, std::move(replacements));
}

Expr predicated(const Expr &condition, const Expr &e) {
  if (condition.is(1))
    return e;
  Substitution done{{condition, condition}};
  const auto isHarmless = [](const Expr &part) {
    return !part.readsMemory() && !part.checksIndices();
  };
  return rebuild(e, done, isHarmless, [&](const Expr &part) {
    if (part.op() != Op::Load && part.op() != Op::Checked)
      return part;
    Exprs operands = part.operands();
    operands[0] = operands[0] & condition;
    return withOperands(part, std::move(operands));
  });
}

Expr guarded(const Expr &condition, const Expr &inside, const Expr &otherwise) {
  return select(condition, predicated(condition, inside), otherwise);
}

} // namespace modelc
