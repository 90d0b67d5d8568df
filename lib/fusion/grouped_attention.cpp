#include "fusion/grouped_attention.h"

#include "ir/expr/emptiness.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// Exporters mask with the lowest float. Beside a score above this, such a key has the weight 0.
constexpr double maskingBias = -1e30;

bool isMinusInfinity(const Expr &e) { return e == cast(e.dtype(), minusInfinity); }

void change(GroupedAttention &attention, const ExprChange &changed) {
  for (Expr *e :
       {&attention.query, &attention.keyElement, &attention.valueElement, &attention.score})
    *e = changed(*e);
  for (Store &store : attention.epilogue)
    store = store.changed(changed);
}

/// Sorts an axis of the queries into heads and rows. If the keys and values see only its quotient
/// by a constant, it is split.
void addOuterAxis(GroupedAttention &attention, const Expr &outer) {
  const Exprs shared{attention.keyElement, attention.valueElement};
  const auto varies = [&](const Substitution &fixed) {
    return std::ranges::any_of(
        shared, [&](const Expr &e) { return dependsOn(substitute(e, fixed), outer); });
  };
  if (!varies({}))
    return attention.rows.push_back(outer);
  for (const Expr &quotient : collect(shared, Op::Div)) {
    const Expr &size = quotient.operand(1);
    if (quotient.operand(0) != outer || !size.isConstant() ||
        !provablyDivisible(outer.extent(), size) || varies({{quotient, 0}}))
      continue;
    const Expr group =
        attention.heads.emplace_back(axis(outer.name() + "g", outer.extent() / size));
    const Expr member = attention.rows.emplace_back(axis(outer.name() + "m", size));
    return change(attention,
                  [&](const Expr &e) { return valueAt(e, {outer}, {group * size + member}); });
  }
  attention.heads.push_back(outer);
}

/// Moves the comparisons that bound the key out of a condition, and into the range.
Expr takeBounds(GroupedAttention &attention, const Expr &condition) {
  if (condition.op() == Op::And) {
    const Expr first = takeBounds(attention, condition.operand(0));
    return first & takeBounds(attention, condition.operand(1));
  }
  const bool isStrict = condition.op() == Op::Less;
  if ((!isStrict && condition.op() != Op::LessEqual) ||
      condition.operand(0).dtype() != DType::Index)
    return condition;
  // The condition says that this is not negative.
  const Expr slack = condition.operand(1) - condition.operand(0) - (isStrict ? 1 : 0);
  const std::optional<Expr> stride = strideOf(slack, attention.key);
  if (stride == -1)
    attention.endKey = min(attention.endKey, max(slack + attention.key + 1, 0));
  else if (stride == 1)
    attention.firstKey =
        max(attention.firstKey, min(attention.key - slack, attention.key.extent()));
  return stride == -1 || stride == 1 ? true : condition;
}

/// The same for the masks of a score: choices of -inf, alone or added to it.
Expr takeMasks(GroupedAttention &attention, const Expr &score) {
  if (score.op() == Op::Add && score.dtype() == DType::Float32) {
    const Expr first = takeMasks(attention, score.operand(0));
    return first + takeMasks(attention, score.operand(1));
  }
  if (score.op() != Op::Select || dependsOn(score.operand(0), attention.sum) ||
      !isMinusInfinity(score.operand(2)))
    return score;
  const Expr rest = takeBounds(attention, score.operand(0));
  return select(rest, takeMasks(attention, score.operand(1)), minusInfinity);
}

/// The conditions, each of which leaves the score at or below maskingBias. Nothing if the score
/// may hide keys in some other way as well.
std::optional<Exprs> maskingConditions(const GroupedAttention &attention, const Expr &score) {
  if (!dependsOn(score, attention.sum))
    return Exprs{score <= maskingBias};
  const bool chooses = score.op() == Op::Select && !dependsOn(score.operand(0), attention.sum);
  if (!chooses && score.op() != Op::Add)
    return dependsOn(score, attention.key) ? std::nullopt : std::optional(Exprs{});
  Exprs conditions;
  for (const int side : {0, 1}) {
    const auto found = maskingConditions(attention, score.operand(chooses ? side + 1 : side));
    if (!found)
      return std::nullopt;
    const Expr applies = !chooses ? true : side == 0 ? score.operand(0) : !score.operand(0);
    for (const Expr &condition : *found)
      conditions.push_back(applies & condition);
  }
  return conditions;
}

} // namespace

KeyRange visibleKeys(const Expr &score, const Expr &key, const Expr &sum) {
  GroupedAttention attention{.key = key, .sum = sum, .firstKey = 0, .endKey = key.extent()};
  takeMasks(attention, score);
  return {attention.firstKey, attention.endKey};
}

Expr GroupedAttention::anyRow() const {
  return axis("any", zeroIfAny(symbolsThatEmpty(product(extentsOf(outerAxes()))), 1));
}

Exprs GroupedAttention::masks() const {
  Exprs found;
  visit({score}, [&](const Expr &e) {
    if (!dependsOn(e, sum))
      return;
    for (const Expr &part : e.operands())
      if (!dependsOn(part, sum) && dependsOn(part, key) && !std::ranges::contains(found, part))
        found.push_back(part);
  });
  return found;
}

Expr GroupedAttention::isMaskedByData() const {
  Expr isMasked = false;
  bool paysOff = false;
  for (const Expr &condition : maskingConditions(*this, score).value_or(Exprs{})) {
    const bool isShared = std::ranges::any_of(
        outerAxes(), [&](const Expr &outer) { return !dependsOn(condition, outer); });
    paysOff |=
        isShared && dependsOn(condition, key) && !rows.empty() && dependsOn(condition, rows.back());
    // All count: the keys that one mask leaves may be those that another hides.
    isMasked = isMasked | condition;
  }
  return paysOff ? isMasked : false;
}

Expr GroupedAttention::normalized(const Expr &weighted, const Expr &peak, const Expr &total) const {
  const Expr isZero = zeroed == Softmax::Zeroed::All      ? !(total > 0)
                      : zeroed == Softmax::Zeroed::Masked ? equal(peak, minusInfinity)
                                                          : Expr(false);
  return select(isZero | equal(key.extent(), 0), 0, weighted * (1 / total));
}

Expr weightOf(const Expr &score, const Expr &peak) {
  return exp(score - select(equal(peak, minusInfinity), 0, peak));
}

std::optional<GroupedAttention> asGroupedAttention(const Attention &attention) {
  const Gemm scores = asGemm(attention.scores).value(), output = asGemm(attention.output).value();
  const std::optional<Softmax> softmax = asSoftmax(attention.softmax);
  if (!softmax || scores.reduced.size() != 1 || output.reduced.size() != 1 ||
      !scores.depth().isConstant() || !output.columnCount().isConstant() ||
      !scores.epilogue.front().predicate.is(1))
    return std::nullopt;

  // The two products go through the same rows, but each names its own axes.
  const Exprs outer = concat(scores.batches, scores.rows),
              own = concat(output.batches, output.rows);
  GroupedAttention grouped{.key = axis("key", scores.columnCount()),
                           .feature = axis("feature", scores.depth()),
                           .column = axis("column", output.columnCount()),
                           .sum = scores.sum,
                           .firstKey = 0,
                           .endKey = scores.columnCount(),
                           .zeroed = softmax->zeroed};
  const Bindings inScores{concat(outer, {scores.column}, scores.reduced),
                          concat(indicesAlong(outer), {grouped.key, grouped.feature})};
  const Bindings inOutput{concat(own, output.reduced, {output.column}),
                          concat(extentsOf(own) == extentsOf(outer)
                                     ? indicesAlong(outer)
                                     : unflatten(offsetAlong(outer), extentsOf(own)),
                                 {grouped.key, grouped.column})};
  grouped.query = inScores.apply(scores.lhs);
  grouped.keyElement = inScores.apply(scores.rhs);
  grouped.score = inScores.apply(scoreInTermsOf(scores, attention.softmax, softmax->score));
  grouped.valueElement = inOutput.apply(output.rhs);
  grouped.epilogue = inOutput.apply(output.epilogue);
  for (const Expr &each : outer)
    if (!each.extent().is(1))
      addOuterAxis(grouped, each);
  grouped.score = takeMasks(grouped, grouped.score);
  return grouped;
}

} // namespace modelc
