#include "ir/expr/polynomial.h"

#include "ir/expr/expr_node.h"
#include "support/error.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace modelc {
namespace {

Error overflow() { return modelError("a size or position overflows 64 bits"); }

uint64_t sortKey(const Expr &e) { return e.get()->sortKey; }

Term operator*(Term a, const Term &b) {
  if (__builtin_mul_overflow(a.coefficient, b.coefficient, &a.coefficient))
    throw overflow();
  for (const Expr &factor : b.factors)
    a.factors.insert(std::ranges::upper_bound(a.factors, sortKey(factor), {}, sortKey), factor);
  return a;
}

/// Higher degrees first, so that the constant comes last.
bool precedes(const Term &a, const Term &b) {
  if (a.factors.size() != b.factors.size())
    return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, {}, sortKey, sortKey);
}

bool removeFactor(Exprs &factors, const Expr &factor) {
  const auto found = std::ranges::find(factors, factor);
  if (found == factors.end())
    return false;
  factors.erase(found);
  return true;
}

Term toTerm(const Expr &e) {
  Term term;
  for (const Expr &factor : e.op() == Op::Mul ? std::span(e.operands()) : std::span(&e, 1)) {
    const Interval range = factor.bounds();
    if (const auto value = factor.asInteger())
      term.coefficient *= *value;
    else if (range.min == range.max && !factor.checksIndices())
      term.coefficient *= range.min;
    else
      term.factors.push_back(factor);
  }
  return term;
}

Expr combine(Op op, Exprs operands) {
  return operands.size() == 1 ? operands[0] : internOp(op, std::move(operands));
}

} // namespace

std::optional<Term> Term::dividedBy(const Term &divisor) const {
  if (coefficient % divisor.coefficient != 0)
    return std::nullopt;
  Term quotient{coefficient / divisor.coefficient, factors};
  for (const Expr &factor : divisor.factors)
    if (!removeFactor(quotient.factors, factor))
      return std::nullopt;
  return quotient;
}

Term commonFactor(const Term &a, const Term &b) {
  Term common{std::gcd(a.coefficient, b.coefficient), {}};
  Exprs available = b.factors;
  for (const Expr &factor : a.factors)
    if (removeFactor(available, factor))
      common.factors.push_back(factor);
  return common;
}

Polynomial::Polynomial(const Expr &index) {
  if (index.op() != Op::Add) {
    add(toTerm(index));
    return;
  }
  for (const Expr &operand : index.operands())
    termList.push_back(toTerm(operand));
}

Expr Polynomial::toExpr() const {
  if (termList.empty())
    return 0;
  Exprs summands;
  for (const Term &term : termList) {
    Exprs factors = term.factors;
    if (term.coefficient != 1 || factors.empty())
      factors.insert(factors.begin(), term.coefficient);
    summands.push_back(combine(Op::Mul, std::move(factors)));
  }
  return combine(Op::Add, std::move(summands));
}

void Polynomial::add(Term term) {
  if (term.coefficient == 0)
    return;
  const auto like = std::ranges::find(termList, term.factors, &Term::factors);
  if (like == termList.end()) {
    const auto place = std::ranges::upper_bound(termList, term, precedes);
    termList.insert(place, std::move(term));
  } else if (__builtin_add_overflow(like->coefficient, term.coefficient, &like->coefficient)) {
    throw overflow();
  } else if (like->coefficient == 0) {
    termList.erase(like);
  }
}

void Polynomial::add(const Polynomial &other, const Term &scale) {
  for (const Term &term : other.termList)
    add(term * scale);
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial result;
  for (const Term &term : other.termList)
    result.add(*this, term);
  return result;
}

Polynomial Polynomial::replacing(size_t term, size_t factor, const Expr &replacement) const {
  Polynomial result = *this;
  Term rest = termList[term];
  rest.factors.erase(rest.factors.begin() + factor);
  result.termList.erase(result.termList.begin() + term);
  result.add(Polynomial(replacement), rest);
  return result;
}

Polynomial::Division Polynomial::dividedBy(const Polynomial &divisor) const {
  Division result{.remainder = *this};
  if (divisor.termList.empty())
    return result;

  // Takes out one multiple of the divisor, if that leaves fewer terms.
  const auto takeOutMultiple = [&] {
    for (const Term &term : result.remainder.termList) {
      const std::optional<Term> times = term.dividedBy(divisor.termList.front());
      if (!times)
        continue;
      Polynomial rest = result.remainder;
      rest.add(divisor, *times * Term{-1, {}});
      if (rest.termList.size() < result.remainder.termList.size()) {
        result.quotient.add(*times);
        result.remainder = std::move(rest);
        return true;
      }
    }
    return false;
  };
  while (takeOutMultiple()) {
  }
  return result;
}

} // namespace modelc
