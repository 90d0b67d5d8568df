// Index expressions as sums of products, the canonical form in which the simplifier works on them.
// Private to lib/ir.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

/// A coefficient times a sorted list of factors, none of which is a sum, product or constant.
struct Term {
  int64_t coefficient = 1;
  Exprs factors;

  /// The exact quotient, or nothing if there is a remainder.
  std::optional<Term> dividedBy(const Term &divisor) const;
};

/// The greatest term that divides both.
Term commonFactor(const Term &a, const Term &b);

class Polynomial {
public:
  Polynomial() = default;
  explicit Polynomial(const Expr &index);
  explicit Polynomial(Term term) { add(std::move(term)); }

  Expr toExpr() const;
  const std::vector<Term> &terms() const { return termList; }

  void add(Term term);
  /// Adds `scale` times `other`.
  void add(const Polynomial &other, const Term &scale);
  Polynomial operator*(const Polynomial &other) const;
  /// This with one factor of one term replaced.
  Polynomial replacing(size_t term, size_t factor, const Expr &replacement) const;

  struct Division;
  /// Some quotient and remainder with this = quotient * divisor + remainder, the remainder simple.
  Division dividedBy(const Polynomial &divisor) const;

private:
  std::vector<Term> termList;
};

struct Polynomial::Division {
  Polynomial quotient;
  Polynomial remainder;
};

} // namespace modelc
