#include "ir/expr/rewrite.h"

#include "ir/expr/expr_node.h"
#include "support/error.h"
#include "support/flat_hash.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

using Seen = FlatSet<const void *>;
using Rebuilt = FlatMap<const ExprNode *, Expr>;

uint64_t variableBits(const Expr &e) { return e.get()->variableBits; }

/// Rebuilds from the leaves up, except for the subtrees for which `skips` is true.
template <class Skip, class Change>
Expr rebuild(const Expr &e, Rebuilt &done, const Skip &skips, const Change &change) {
  if (const auto found = done.find(e.get()); found != done.end())
    return found->second;
  if (skips(e))
    return e;
  Exprs operands;
  operands.reserve(e.operands().size());
  for (const Expr &operand : e.operands())
    operands.push_back(rebuild(operand, done, skips, change));
  // A node may simplify to an operand, as select(c, x, x) does, and that has been changed already.
  const Expr rebuilt = withOperands(e, operands);
  return done[e.get()] = std::ranges::contains(operands, rebuilt) ? rebuilt : change(rebuilt);
}

template <class Skip, class Action>
void walk(const Exprs &roots, const Skip &skips, const Action &action) {
  Seen seen;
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

template <class Pairs> Expr substitutePairs(const Expr &e, const Pairs &replacements) {
  Rebuilt done;
  uint64_t wanted = 0;
  bool allHaveVariables = true;
  for (const auto &[from, to] : replacements) {
    done.emplace(from.get(), to);
    wanted |= variableBits(from);
    allHaveVariables &= variableBits(from) != 0;
  }
  const auto isUntouched = [&](const Expr &part) {
    return allHaveVariables && !(variableBits(part) & wanted);
  };
  return rebuild(e, done, isUntouched, std::identity());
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
  Seen seen;
  for (const Expr &load : collect(roots, Op::Load))
    if (seen.insert(load.source().identity()).second)
      values.push_back(load.source());
  return values;
}

bool dependsOn(const Expr &e, const Expr &variable) {
  Seen seen;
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

Exprs axesUsed(const Expr &e, Exprs axes) {
  std::erase_if(axes, [&](const Expr &axis) { return !dependsOn(e, axis); });
  return axes;
}

Expr rewrite(const Expr &e, const std::function<Expr(const Expr &)> &change) {
  Rebuilt done;
  return rebuild(e, done, [](const Expr &) { return false; }, change);
}

Expr rewriteLoads(const Expr &e, const std::function<Expr(const Expr &)> &change) {
  Rebuilt done;
  return rebuild(
      e, done, [](const Expr &part) { return !part.readsMemory(); },
      [&](const Expr &part) { return part.op() == Op::Load ? change(part) : part; });
}

Expr substitute(const Expr &e, const Substitution &replacements) {
  return substitutePairs(e, replacements);
}

Expr substitute(const Expr &e, const Exprs &from, const Exprs &to) {
  invariant(from.size() == to.size(), "a substitution of unequal lengths");
  return substitutePairs(e, std::views::zip(from, to));
}

Expr predicated(const Expr &condition, const Expr &e) {
  if (condition.is(1))
    return e;
  Rebuilt done{{condition.get(), condition}};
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
