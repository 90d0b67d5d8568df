// Expressions: dimensions, indices and the arithmetic on elements. They are immutable and interned,
// so `==` is cheap and means "the same expression". Every function that builds one simplifies it,
// and only in ways that hold for NaN and infinity too.
#pragma once

#include "ir/tensor/scalar.h"

#include <concepts>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace modelc {

class Value;
struct ExprNode;

/// Inclusive bounds. Anything beyond `limit` counts as infinite.
struct Interval {
  static constexpr int64_t limit = int64_t{1} << 62;
  int64_t min = -limit;
  int64_t max = limit;
};

class Expr {
public:
  Expr() = default;
  /// Literals are of type Index and Float64, but take the type of whatever they are combined with.
  template <std::integral T> Expr(T value) : Expr(indexLiteral(static_cast<int64_t>(value))) {}
  Expr(bool value);
  Expr(double value);
  explicit Expr(std::shared_ptr<const ExprNode> node) : node(std::move(node)) {}

  bool defined() const { return node != nullptr; }
  Op op() const;
  DType dtype() const;
  int lanes() const;
  const std::vector<Expr> &operands() const;
  const Expr &operand(size_t position) const { return operands()[position]; }

  Scalar scalar() const;           ///< Of a Constant.
  const std::string &name() const; ///< Of a Symbol or Variable; the message of a Checked.
  const Expr &extent() const;      ///< Of an axis.
  const Value &source() const;     ///< Of a Load; the token of a measured Symbol.

  bool isConstant() const { return op() == Op::Constant; }
  /// The value of an integer or boolean constant.
  std::optional<int64_t> asInteger() const;
  /// Whether this is the constant `value`; true is 1.
  bool is(int64_t value) const { return asInteger() == value; }
  Interval bounds() const;
  bool readsMemory() const;
  bool checksIndices() const;
  /// Whether it mentions a measuredSymbol(), and so is unknown when a run starts.
  bool isMeasured() const;

  bool operator==(const Expr &) const = default;
  const ExprNode *get() const { return node.get(); }

private:
  static Expr indexLiteral(int64_t value);
  std::shared_ptr<const ExprNode> node;
};

using Exprs = std::vector<Expr>;

/// The score of a key that attention hides.
inline constexpr double minusInfinity = -std::numeric_limits<double>::infinity();

Expr constant(DType type, Scalar value);
Expr symbol(std::string name, Interval range);
/// A symbol that a node sets during the run. That node defines `token`, and any node that mentions
/// the symbol counts as reading the token, which keeps the two in order.
Expr measuredSymbol(std::string name, Interval range, const Value &token);
Expr variable(std::string name, DType type, int lanes = 1);
Expr indexVariable(std::string name, Interval range);
/// An Index variable that stays within [0, extent).
Expr axis(std::string name, const Expr &extent);
/// `index` as an Index within [0, extent). If it is outside, the run fails with `message`.
/// The caller must make sure that this is never evaluated with an extent of 0.
Expr checked(const Expr &index, const Expr &extent, std::string message,
             const Expr &predicate = true);

Expr cast(DType type, const Expr &value);
Expr bitcast(DType type, const Expr &value);
/// Evaluates both sides; see guarded() for loads that may be out of bounds.
Expr select(const Expr &condition, const Expr &ifTrue, const Expr &ifFalse);
Expr unary(Op op, const Expr &x);
Expr binary(Op op, const Expr &a, const Expr &b);

inline Expr operator+(const Expr &a, const Expr &b) { return binary(Op::Add, a, b); }
inline Expr operator-(const Expr &a, const Expr &b) { return binary(Op::Sub, a, b); }
inline Expr operator*(const Expr &a, const Expr &b) { return binary(Op::Mul, a, b); }
/// An Index divisor must not be negative.
inline Expr operator/(const Expr &a, const Expr &b) { return binary(Op::Div, a, b); }
inline Expr operator%(const Expr &a, const Expr &b) { return binary(Op::Mod, a, b); }
inline Expr operator&(const Expr &a, const Expr &b) { return binary(Op::And, a, b); }
inline Expr operator|(const Expr &a, const Expr &b) { return binary(Op::Or, a, b); }
inline Expr operator^(const Expr &a, const Expr &b) { return binary(Op::Xor, a, b); }
inline Expr operator<<(const Expr &a, const Expr &b) { return binary(Op::ShiftLeft, a, b); }
inline Expr operator>>(const Expr &a, const Expr &b) { return binary(Op::ShiftRight, a, b); }
inline Expr operator<(const Expr &a, const Expr &b) { return binary(Op::Less, a, b); }
inline Expr operator<=(const Expr &a, const Expr &b) { return binary(Op::LessEqual, a, b); }
inline Expr operator>(const Expr &a, const Expr &b) { return b < a; }
inline Expr operator>=(const Expr &a, const Expr &b) { return b <= a; }
inline Expr operator-(const Expr &x) { return unary(Op::Neg, x); }
/// Logical for booleans, bitwise for integers.
inline Expr operator!(const Expr &x) { return unary(Op::Not, x); }
inline Expr equal(const Expr &a, const Expr &b) { return binary(Op::Equal, a, b); }
inline Expr min(const Expr &a, const Expr &b) { return binary(Op::Min, a, b); }
inline Expr max(const Expr &a, const Expr &b) { return binary(Op::Max, a, b); }
inline Expr clamp(const Expr &x, const Expr &low, const Expr &high) {
  return min(max(x, low), high);
}
inline Expr ceilDiv(const Expr &a, const Expr &b) { return (a + b - 1) / b; }
inline Expr roundUp(const Expr &a, const Expr &b) { return ceilDiv(a, b) * b; }
inline Expr isNaN(const Expr &x) { return !equal(x, x); }
inline Expr abs(const Expr &x) { return unary(Op::Abs, x); }
inline Expr floor(const Expr &x) { return unary(Op::Floor, x); }
inline Expr sqrt(const Expr &x) { return unary(Op::Sqrt, x); }
inline Expr exp(const Expr &x) { return unary(Op::Exp, x); }
inline Expr log(const Expr &x) { return unary(Op::Log, x); }
inline Expr tanh(const Expr &x) { return unary(Op::Tanh, x); }
inline Expr erf(const Expr &x) { return unary(Op::Erf, x); }

/// A vector of scalars. One scalar stays a scalar.
Expr pack(Exprs elements);
inline Expr splat(const Expr &x, int lanes) { return pack(Exprs(lanes, x)); }
Expr extract(const Expr &vector, const Expr &lane);
/// The scalar that fills every lane, if there is one.
std::optional<Expr> uniformValue(const Expr &e);
/// Keeps a floating-point product out of FMAs. Anything else is returned as it is.
Expr fence(const Expr &product);
/// Multiplies `groups` by `group`, which is repeated to that length, and adds to each lane of
/// `sums` that lane's part of the products. If the two are equally long and `sums` is a vector,
/// they are two rows and two columns, and `sums` is the matrix of their products.
Expr dot(const Expr &sums, const Expr &group, const Expr &groups);
Expr shuffleXor(const Expr &x, int mask);

/// `e` with other operands, simplified anew.
Expr withOperands(const Expr &e, Exprs operands);

std::string toString(const Expr &e); ///< For messages: a long or measured size is "?".
inline std::string format_as(const Expr &e) { return toString(e); } // NOLINT(*-naming)

} // namespace modelc

template <> struct std::hash<modelc::Expr> {
  size_t operator()(const modelc::Expr &e) const { return std::hash<const void *>()(e.get()); }
};
