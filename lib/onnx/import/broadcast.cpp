#include "onnx/import/broadcast.h"

#include "support/text.h"

#include <algorithm>
#include <unordered_set>

namespace modelc {
namespace {

/// partImpliesOne() skips larger formulas, where substituting values is slow and proves nothing.
constexpr size_t largestFormulaTried = 24;

size_t complexityOf(const Expr &extent) {
  size_t nodes = 0;
  visit({extent}, [&](const Expr &) { ++nodes; });
  return extent.isConstant() ? 0 : nodes;
}

bool isNeverOne(const Expr &extent) { return provably(!equal(extent, 1)); }

/// What two extents stretch to, if nothing is known about them.
Expr eitherNotOne(const Expr &a, const Expr &b) { return select(equal(a, 1), b, a); }

/// Finds the dimensions that must be 1 for `a` to be 1, and tests whether they make `b` 1 too.
bool partImpliesOne(Expr a, Expr b) {
  const Exprs dimensions = collect({a}, Op::Symbol);
  if (!dependsOnAny(b, dimensions) || complexityOf(a) > largestFormulaTried)
    return b.is(1);
  for (const Expr &dimension : dimensions) {
    const Expr larger = symbol(dimension.name(), {2, std::max<int64_t>(dimension.bounds().max, 2)});
    if (isNeverOne(substitute(a, {{dimension, 0}})) &&
        isNeverOne(substitute(a, {{dimension, larger}}))) {
      a = substitute(a, {{dimension, 1}});
      b = substitute(b, {{dimension, 1}});
    }
  }
  return b.is(1);
}

/// Holds if `a` need not be stretched to match `b`.
Expr staysBeside(const Expr &a, const Expr &b) { return (!equal(a, 1)) | equal(b, 1); }

/// Whether `b` is sure to be 1 wherever `a` is. Then `a` is never stretched to match `b`.
bool oneImpliesOne(const Expr &a, const Expr &b, const SizeFacts &facts) {
  if (a == b || b.is(1) || facts.proves(!equal(a, 1)) || facts.proves(equal(a, b)))
    return true;
  const Exprs ones = broadcastParts(a);
  return std::ranges::all_of(broadcastParts(b), [&](const Expr &part) {
    return std::ranges::contains(ones, part) || std::ranges::any_of(ones, [&](const Expr &one) {
             return facts.proves(staysBeside(one, part)) || partImpliesOne(one, part);
           });
  });
}

Expr broadcastExtent(const Expr &a, const Expr &b, const SizeFacts &facts) {
  const bool aSuffices = oneImpliesOne(a, b, facts), bSuffices = oneImpliesOne(b, a, facts);
  if (aSuffices && bSuffices) // They are equal, then, so take the simpler.
    return a != b && complexityOf(b) < complexityOf(a) ? b : a;
  return aSuffices ? a : bSuffices ? b : eitherNotOne(a, b);
}

Shape withRank(const Shape &shape, size_t rank) {
  return concat(Shape(rank - shape.size(), 1), shape);
}

} // namespace

Shape broadcastShape(OpContext &op, const Shape &a, const Shape &b) {
  const size_t rank = std::max(a.size(), b.size());
  const Shape left = withRank(a, rank), right = withRank(b, rank);
  Shape result;
  for (size_t i = 0; i < rank; ++i) {
    if (left[i] != right[i])
      op.require(equal(left[i], right[i]) | equal(left[i], 1) | equal(right[i], 1),
                 "shapes {} and {} do not broadcast", toString(a), toString(b));
    result.push_back(broadcastExtent(left[i], right[i], op.facts()));
  }
  return result;
}

Shape broadcastShape(OpContext &op, const Values &values) {
  Shape shape;
  for (const Value &value : values)
    shape = broadcastShape(op, shape, value.shape());
  return shape;
}

void requireBroadcastsTo(OpContext &op, const Value &value, const Shape &shape) {
  if (!value.defined())
    return;
  Expr fits = value.rank() <= shape.size();
  for (size_t i = 1; i <= std::min(value.rank(), shape.size()); ++i) {
    const Expr &extent = value.shape()[value.rank() - i];
    fits = fits & (equal(extent, shape[shape.size() - i]) | equal(extent, 1));
  }
  op.require(fits, "the shape {} of '{}' does not broadcast to {}", toString(value.shape()),
             printable(value.name()), toString(shape));
}

Exprs broadcastParts(const Expr &extent) {
  Exprs parts;
  std::unordered_set<Expr> seen;
  for (Exprs pending{extent}; !pending.empty();) {
    const Expr e = pending.back();
    pending.pop_back();
    if (!seen.insert(e).second)
      continue;
    const bool isJoined = e.op() == Op::Select && e.operand(0).op() == Op::Equal &&
                          e.operand(0).operands() == Exprs{e.operand(2), 1};
    if (isJoined)
      pending.insert(pending.end(), {e.operand(1), e.operand(2)});
    else
      parts.push_back(e);
  }
  return parts;
}

std::vector<Requirement> limitsOnBroadcasts(const std::vector<Requirement> &requirements) {
  std::vector<Requirement> limits;
  for (const auto &[condition, message] : requirements) {
    for (size_t side = 0; side < 2 && condition.op() == Op::Equal; ++side) {
      const Expr &extent = condition.operand(side);
      const Exprs parts = broadcastParts(condition.operand(1 - side));
      if (std::ranges::contains(parts, extent))
        for (const Expr &part : parts)
          if (part != extent)
            limits.push_back({staysBeside(extent, part), message});
    }
  }
  return limits;
}

Indices broadcastIndices(const Shape &operand, const Shape &result, const Indices &at,
                         const SizeFacts &facts) {
  Indices indices;
  for (size_t i = result.size() - operand.size(); const Expr &extent : operand) {
    const Expr stride =
        oneImpliesOne(extent, result[i], facts) ? 1 : select(equal(extent, 1), 0, 1);
    indices.push_back(at[i++] * stride);
  }
  return indices;
}

Expr loadBroadcast(const Value &operand, const Shape &result, const Indices &at,
                   const SizeFacts &facts) {
  return operand(broadcastIndices(operand.shape(), result, at, facts));
}

} // namespace modelc
