#include "cpu/conv/exact_zeros.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace modelc::cpu {
namespace {

/// A smaller constant is an epsilon: what is added to it or compared with it is meant to be 0.
constexpr double leastOffset = 1e-3;

/// The least and the greatest magnitude in a constant. Nothing for any other expression.
std::optional<std::pair<double, double>> magnitudesOf(const Expr &e) {
  if (e.op() == Op::Cast)
    return magnitudesOf(e.operand(0));
  if (e.isConstant()) {
    const double magnitude = std::abs(cast(DType::Float64, e).scalar().real());
    return std::pair(magnitude, magnitude);
  }
  if (e.op() != Op::Load || !e.source().constant())
    return std::nullopt;
  const Tensor &tensor = *e.source().constant();
  double least = INFINITY, greatest = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    least = std::min(least, std::abs(tensor.realAt(i)));
    greatest = std::max(greatest, std::abs(tensor.realAt(i)));
  }
  return std::pair(least, greatest);
}

/// Whether it is a bias or a threshold: constant, never 0, and more than an epsilon.
bool isOffset(const Expr &e) {
  const auto magnitudes = magnitudesOf(e);
  return magnitudes && magnitudes->first > 0 && magnitudes->second >= leastOffset;
}

/// Whether a Min or Max with this operand never gives 0.
bool clipsZero(Op op, const Expr &limit) {
  return limit.isConstant() && isOffset(limit) && binary(op, limit, 0) == limit;
}

/// The operands in which a small error around 0 may become one around 0 in `e`.
Exprs operandsPassingZero(const Expr &e) {
  const Exprs &operands = e.operands();
  switch (e.op()) {
  case Op::Add:
  case Op::Sub:
    return std::ranges::any_of(operands, isOffset) ? Exprs{} : operands;
  case Op::Min:
  case Op::Max:
    return std::ranges::any_of(operands, std::bind_front(clipsZero, e.op())) ? Exprs{} : operands;
  case Op::Select:
    return {operands[1], operands[2]};
  case Op::Div:
  case Op::Mod:
  case Op::Pow:
    return {operands[0]};
  case Op::Load:
  case Op::Round:
  case Op::Exp:
  case Op::Log:
  case Op::Cos:
  case Op::Cosh:
  case Op::Acos:
  case Op::Acosh:
    return {};
  default:
    return operands;
  }
}

/// Whether `e` is 0 wherever `x` is.
bool vanishesWith(const Expr &e, const Expr &x) {
  std::unordered_set<Expr> zeros{x, cast(e.dtype(), 0)};
  const auto isZero = [&](const Expr &part) { return zeros.contains(part); };
  visit({e}, [&](const Expr &part) {
    const Exprs sources = operandsPassingZero(part);
    if (part.op() == Op::Mul ? std::ranges::any_of(sources, isZero)
                             : !sources.empty() && std::ranges::all_of(sources, isZero))
      zeros.insert(part);
  });
  return isZero(e);
}

/// Whether it chooses by a sign between two sides that meet at 0, as LeakyRelu and Elu do.
bool isContinuousChoice(const Expr &e) {
  if (e.op() != Op::Select || !isFloat(e.dtype()) || !isComparison(e.operand(0).op()))
    return false;
  return std::ranges::any_of(e.operand(0).operands(), [&](const Expr &x) {
    return !x.isConstant() && vanishesWith(e.operand(1), x) && vanishesWith(e.operand(2), x);
  });
}

/// The operands in which `e` tells 0 from a small error.
Exprs operandsTestedForZero(const Expr &e) {
  const Exprs &operands = e.operands();
  if (isComparison(e.op()))
    return operands[0] == operands[1] || std::ranges::any_of(operands, isOffset) ? Exprs{}
                                                                                 : operands;
  switch (e.op()) {
  case Op::Div:
  case Op::Mod:
    return {operands[1]};
  case Op::Floor:
  case Op::Ceil:
  case Op::Log:
  case Op::Sqrt:
  case Op::Pow:
    return {operands[0]};
  default:
    return {};
  }
}

/// A sum over a whole image, which leaves [N, C], is only 0 if Winograd's tiles are all 0 too.
bool hasPixels(const Value &value) {
  const Shape &shape = value.shape();
  return !shape.empty() && std::count_if(shape.begin() + 1, shape.end(),
                                         [](const Expr &extent) { return !extent.is(1); }) >= 2;
}

Expr anyElementOf(const Value &value) { return value(makeAxes("i", value.shape())); }

/// Walks back from each test for 0, through all that passes a 0 on.
class Search {
public:
  void add(const std::vector<Node> &primitives) {
    for (const Node &node : primitives) {
      addTests(expressionsOf(node.operation));
      addSources(node);
    }
  }

  Origins run() {
    Origins found;
    std::unordered_set<Expr> seen;
    while (!pending.empty()) {
      const Expr e = pending.back();
      pending.pop_back();
      if (!isFloat(e.dtype()) || !seen.insert(e).second)
        continue;
      if (e.op() != Op::Load) {
        pending = concat(std::move(pending), operandsPassingZero(e));
        continue;
      }
      pending = concat(std::move(pending), std::exchange(sources[e.source()], {}));
      mergeOrigins(found, convolutions[e.source()]);
    }
    return found;
  }

private:
  void addTests(const Exprs &roots) {
    const auto add = [&](const Expr &e) {
      pending = concat(std::move(pending), operandsTestedForZero(e));
    };
    std::ranges::for_each(roots, add);
    visit(roots, [&](const Expr &e) {
      std::for_each(e.operands().begin() + (isContinuousChoice(e) ? 1 : 0), e.operands().end(),
                    add);
    });
  }

  void addSources(const Node &node) {
    if (const auto *loop = node.as<Loop>()) {
      for (const auto &[initial, current, next] : loop->states)
        sources[current] = {anyElementOf(initial), anyElementOf(next)};
      for (const auto &[slice, stacked] : loop->stacks)
        sources[stacked] = {anyElementOf(slice)};
      return add(loop->body);
    }
    Exprs elements = expressionsOf(node.operation);
    if (node.as<Concat>() || node.as<Scatter>())
      std::ranges::transform(node.inputs, std::back_inserter(elements), anyElementOf);
    if (node.as<Conv>())
      convolutions[node.outputs[0]] = node.origins;
    const bool sums = node.as<Reduce>() || node.as<MatMul>();
    for (const Value &output : node.outputs)
      if (!sums || hasPixels(output))
        sources[output] = elements;
  }

  /// What the elements of each tensor are computed from.
  std::unordered_map<Value, Exprs> sources;
  std::unordered_map<Value, Origins> convolutions;
  /// Expressions whose zeros must be exact.
  Exprs pending;
};

} // namespace

Origins convolutionsNeedingExactZeros(const std::vector<Node> &nodes) {
  Search search;
  search.add(inlineComposites(nodes));
  return search.run();
}

} // namespace modelc::cpu
