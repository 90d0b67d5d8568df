#include "ir/expr/index.h"

#include "ir/expr/expr_node.h"
#include "ir/expr/polynomial.h"
#include "ir/expr/rewrite.h"
#include "support/error.h"

#include <algorithm>
#include <cmath>

namespace modelc {
namespace {

/// How many bounds a proof may substitute. Enough for an offset into a tensor of rank eight.
constexpr int maxSubstitutions = 16;
/// More than any padding or window; far less than the bounds of a dynamic dimension.
constexpr int64_t largestShift = 1 << 16;

bool isNonNegative(const Expr &e) { return e.bounds().min >= 0; }

Exprs upperBounds(const Expr &factor);

/// An upper bound on `index`, found by giving each axis in a positive term its largest value.
Expr largestValue(const Expr &index) {
  const Polynomial polynomial(index);
  Expr total = 0;
  for (const Term &term : polynomial.terms()) {
    const bool grows = term.coefficient > 0 && std::ranges::all_of(term.factors, isNonNegative);
    Expr part = term.coefficient;
    for (const Expr &factor : term.factors) {
      const Exprs limits = grows && factor.op() != Op::Min ? upperBounds(factor) : Exprs{};
      part = part * (limits.empty() ? factor : limits[0]);
    }
    total = total + part;
  }
  return total;
}

Exprs upperBounds(const Expr &factor) {
  switch (factor.op()) {
  case Op::Variable:
    return factor.extent().defined() ? Exprs{factor.extent() - 1} : Exprs{};
  case Op::Checked:
  case Op::Mod:
    return {factor.operands().back() - 1};
  case Op::Min:
    return factor.operands();
  case Op::Div: {
    if (!factor.get()->hasVariables()) // A size has no axis to bound, and may nest deeply.
      return {};
    const auto [quotient, remainder] =
        Polynomial(largestValue(factor.operand(0)) + 1).dividedBy(Polynomial(factor.operand(1)));
    return remainder.terms().empty() ? Exprs{quotient.toExpr() - 1} : Exprs{};
  }
  default:
    return {};
  }
}

/// Whether the product is close to overflowing, in which case the proof gives up.
bool nearsOverflow(int64_t coefficient, const Expr &factor) {
  const auto constant = static_cast<double>(factor.asInteger().value_or(1));
  return std::abs(static_cast<double>(coefficient) * constant) > 0x1p58;
}

/// Replaces factors with bounds that can only lower the sum, until interval arithmetic decides it.
bool proveNonNegative(const Polynomial &polynomial, int &budget) {
  const Interval range = polynomial.toExpr().bounds();
  if (range.min >= 0 || range.max < 0)
    return range.min >= 0;
  for (size_t t = 0; t < polynomial.terms().size(); ++t) {
    const Term &term = polynomial.terms()[t];
    if (term.factors.size() > 1 && !std::ranges::all_of(term.factors, isNonNegative))
      continue;
    for (size_t f = 0; f < term.factors.size(); ++f) {
      const Expr &factor = term.factors[f];
      const Exprs limits = term.coefficient < 0     ? upperBounds(factor)
                           : factor.op() == Op::Max ? factor.operands()
                                                    : Exprs{};
      if (!limits.empty())
        return std::ranges::any_of(limits, [&](const Expr &limit) {
          --budget;
          return budget >= 0 && !nearsOverflow(term.coefficient, limit) &&
                 proveNonNegative(polynomial.replacing(t, f, limit), budget);
        });
    }
  }
  return false;
}

bool provablyWithin(const Expr &index, const Expr &extent) {
  return provablyNonNegative(index) && provablyNonNegative(extent - 1 - index);
}

struct Parts {
  Expr quotient;
  Expr remainder;
};

/// x = quotient * divisor + remainder. The remainder may still be out of range.
Parts takeOutMultiples(const Expr &x, const Expr &divisor) {
  auto [quotient, remainder] = Polynomial(x).dividedBy(Polynomial(divisor));
  if (const auto size = divisor.asInteger()) {
    // Division is cheaper if the numerator is never negative. But shifting it by a loose bound
    // would bring in huge constants, so in that case only the constant term is reduced.
    int64_t least = remainder.toExpr().bounds().min;
    if (std::abs(least) > largestShift)
      least = remainder.terms().back().factors.empty() ? remainder.terms().back().coefficient : 0;
    const int64_t times = floorDivide(least, *size);
    quotient.add(Term{times, {}});
    remainder.add(Term{-times * *size, {}});
  }
  return {quotient.toExpr(), remainder.toExpr()};
}

/// x = coarse * unit + fine, where the unit divides the divisor and fine lies within one unit.
struct Digits {
  Expr coarse, fine, unit, reducedDivisor;
};

std::optional<Digits> splitDigits(const Expr &x, const Expr &divisor) {
  const Polynomial whole(divisor);
  if (whole.terms().size() != 1 || !std::ranges::all_of(whole.terms()[0].factors, isNonNegative))
    return std::nullopt;
  const Polynomial numerator(x);
  for (const Term &term : numerator.terms()) {
    const Term common = commonFactor(term, whole.terms()[0]);
    const Expr unit = Polynomial(common).toExpr();
    if (term.factors.empty() || unit.is(1) || unit == divisor)
      continue;
    const auto [coarse, fine] = takeOutMultiples(x, unit);
    if (provablyWithin(fine, unit))
      return Digits{coarse, fine, unit, Polynomial(*whole.terms()[0].dividedBy(common)).toExpr()};
  }
  return std::nullopt;
}

/// A size that is one operation plus a constant, such as max(n, 0) - 2.
struct Shifted {
  Expr operation;
  Expr shift;
};

std::optional<Shifted> asShifted(const Expr &size, Op op) {
  if (size.op() == op)
    return Shifted{size, 0};
  if (size.op() == Op::Add && size.operands().size() == 2 && size.operand(0).op() == op &&
      size.operand(1).isConstant())
    return Shifted{size.operand(0), size.operand(1)};
  return std::nullopt;
}

/// (x / a + c) / b is (x + a * c) / (a * b), so an extent stays flat through strided layers.
std::optional<Expr> mergeDivisions(const Expr &numerator, const Expr &divisor) {
  const std::optional<Shifted> inner = asShifted(numerator, Op::Div);
  if (!inner)
    return std::nullopt;
  const Expr &x = inner->operation.operand(0), &first = inner->operation.operand(1);
  const auto isSmall = [](const Expr &e) {
    return e.isConstant() && e.bounds().max < largestShift;
  };
  if (!inner->shift.is(0) && !(isSmall(first) && isSmall(divisor) && isSmall(abs(inner->shift))))
    return std::nullopt;
  return (x + first * inner->shift) / (first * divisor);
}

Expr divide(const Expr &x, const Expr &divisor) {
  if (divisor.bounds().max <= 1)
    return x;
  const auto [quotient, rest] = takeOutMultiples(x, divisor);
  if (rest.is(0) || (provablyWithin(rest, divisor) && !rest.checksIndices()))
    return quotient;
  if (const auto digits = splitDigits(rest, divisor); digits && !digits->fine.checksIndices())
    return quotient + digits->coarse / digits->reducedDivisor;
  if (const auto merged = mergeDivisions(rest, divisor))
    return quotient + *merged;
  if (rest.op() == Op::Mod && provablyDivisible(rest.operand(1), divisor))
    return quotient + rest.operand(0) / divisor % (rest.operand(1) / divisor);
  return quotient + internOp(Op::Div, {rest, divisor});
}

Expr modulo(const Expr &x, const Expr &divisor) {
  if (divisor.bounds().max <= 1)
    return 0;
  Expr rest = takeOutMultiples(x, divisor).remainder;
  if (rest.is(0) || provablyWithin(rest, divisor))
    return rest;
  if (const auto digits = splitDigits(rest, divisor))
    return digits->coarse % digits->reducedDivisor * digits->unit + digits->fine;
  if (rest.op() == Op::Mod && provablyDivisible(rest.operand(1), divisor))
    return rest.operand(0) % divisor;
  return internOp(Op::Mod, {rest, divisor});
}

Expr sum(const Expr &a, const Expr &b, int64_t scale) {
  Polynomial result(a);
  result.add(Polynomial(b), Term{scale, {}});
  return result.toExpr();
}

/// Tries intervals first: they settle comparisons with huge constants, which would overflow.
bool provablyAtMost(const Expr &a, const Expr &b, int64_t margin = 0) {
  if (a.bounds().max < Interval::limit && b.bounds().min > -Interval::limit &&
      a.bounds().max + margin <= b.bounds().min)
    return true;
  const auto isHuge = [](const Expr &e) {
    return e.isConstant() &&
           (e.bounds().max == Interval::limit || e.bounds().min == -Interval::limit);
  };
  return !isHuge(a) && !isHuge(b) && provablyNonNegative(b - a - margin);
}

/// The commonest cases, which static shapes are made of: constants, x + 0 and x * 1.
std::optional<Expr> withoutPolynomials(Op op, const Expr &a, const Expr &b) {
  const std::optional<int64_t> x = a.asInteger(), y = b.asInteger();
  if (int64_t result = 0; x && y) {
    if ((op == Op::Add && !__builtin_add_overflow(*x, *y, &result)) ||
        (op == Op::Mul && !__builtin_mul_overflow(*x, *y, &result)))
      return result;
    return op == Op::Equal ? std::optional(Expr(*x == *y)) : std::nullopt;
  }
  // An index that can take only one value must still become that constant.
  const Expr &other = x ? b : a;
  const bool isIdentity =
      (op == Op::Add && (x ? x : y) == 0) || (op == Op::Mul && (x ? x : y) == 1);
  return isIdentity && other.bounds().min != other.bounds().max ? std::optional(other)
                                                                : std::nullopt;
}

/// Whether any factor of any term is a remainder.
bool hasRemainder(const Expr &index) {
  return index.op() == Op::Mod || ((index.op() == Op::Add || index.op() == Op::Mul) &&
                                   std::ranges::any_of(index.operands(), hasRemainder));
}

Expr commutative(Op op, const Expr &a, const Expr &b) {
  const bool inOrder = b.isConstant() || (!a.isConstant() && a.get()->sortKey <= b.get()->sortKey);
  return inOrder ? internOp(op, {a, b}) : internOp(op, {b, a});
}

/// The Min or Max of two indices, neither of which is known to be the answer. A constant limit may
/// make an inner one needless: max(max(n - 2, 0) - 2, 0) is max(n - 4, 0).
Expr extremum(Op op, const Expr &a, const Expr &b) {
  const auto &[other, limit] = a.isConstant() ? std::tie(b, a) : std::tie(a, b);
  const auto isModest = [](const Expr &e) {
    return e.isConstant() && std::abs(e.bounds().max) < largestShift;
  };
  if (const auto inner = asShifted(other, op); inner && isModest(limit) && isModest(inner->shift))
    if (const Expr &innerLimit = inner->operation.operand(1);
        isModest(innerLimit) && binary(op, innerLimit + inner->shift, limit) == limit)
      return binary(op, inner->operation.operand(0) + inner->shift, limit);
  return commutative(op, a, b);
}

int countDivisions(const Polynomial &polynomial) {
  int count = 0;
  for (const Term &term : polynomial.terms())
    for (const Expr &factor : term.factors)
      count += factor.op() == Op::Div || factor.op() == Op::Mod;
  return count;
}

} // namespace

bool provablyNonNegative(const Expr &index) {
  int budget = maxSubstitutions;
  return isNonNegative(index) || proveNonNegative(Polynomial(index), budget);
}

std::optional<Expr> strideOf(const Expr &index, const Expr &variable) {
  const auto [stride, rest] = Polynomial(index).dividedBy(Polynomial(variable));
  if (dependsOn(stride.toExpr(), variable) || dependsOn(rest.toExpr(), variable))
    return std::nullopt;
  return stride.toExpr();
}

Expr recombine(const Expr &index) {
  if (!hasRemainder(index))
    return index;
  const Polynomial polynomial(index);
  for (size_t t = 0; t < polynomial.terms().size(); ++t) {
    const Exprs &factors = polynomial.terms()[t].factors;
    for (size_t f = 0; f < factors.size(); ++f) {
      if (factors[f].op() != Op::Mod)
        continue;
      const Expr &x = factors[f].operand(0);
      const Expr &divisor = factors[f].operand(1);
      const Polynomial other = polynomial.replacing(t, f, x - x / divisor * divisor);
      if (countDivisions(other) < countDivisions(polynomial))
        return recombine(other.toExpr());
    }
  }
  return index;
}

Expr indexBinary(Op op, const Expr &a, const Expr &b) {
  if (std::optional<Expr> result = withoutPolynomials(op, a, b))
    return std::move(*result);
  switch (op) {
  case Op::Add:
    return sum(a, b, 1);
  case Op::Sub:
    return sum(a, b, -1);
  case Op::Mul:
    return (Polynomial(a) * Polynomial(b)).toExpr();
  case Op::Div:
    return divide(a, b);
  case Op::Mod:
    return modulo(a, b);
  case Op::Min:
    return provablyAtMost(a, b) ? a : provablyAtMost(b, a) ? b : extremum(op, a, b);
  case Op::Max:
    return provablyAtMost(a, b) ? b : provablyAtMost(b, a) ? a : extremum(op, a, b);
  case Op::Less:
    return provablyAtMost(a, b, 1) ? true : provablyAtMost(b, a) ? false : internOp(op, {a, b});
  case Op::LessEqual:
    return provablyAtMost(a, b) ? true : provablyAtMost(b, a, 1) ? false : internOp(op, {a, b});
  case Op::Equal:
    if (provablyAtMost(a, b, 1) || provablyAtMost(b, a, 1))
      return false;
    return provablyAtMost(a, b) && provablyAtMost(b, a) ? true : commutative(op, a, b);
  default:
    throw internalError(fmt::format("'{}' applied to indices", spelling(op)));
  }
}

} // namespace modelc
