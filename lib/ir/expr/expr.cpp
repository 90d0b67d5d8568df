#include "ir/expr/expr.h"

#include "ir/expr/expr_node.h"
#include "ir/expr/index.h"
#include "support/error.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

namespace modelc {
namespace {

Expr fold(Op op, DType resultType, const Expr &a, const Expr &b) {
  const Scalar left = a.scalar();
  const Scalar right = b.scalar();
  Scalar result;
  applyOp(op, a.dtype(), resultType, {&left, 1}, {&right, 1}, {&result, 1});
  return constant(resultType, result);
}

/// Gives a literal the type of its partner, and a scalar the lanes of a vector.
std::pair<Expr, Expr> unify(Expr a, Expr b) {
  const auto adopts = [](const Expr &literal, const Expr &other) {
    return literal.isConstant() && (literal.dtype() == DType::Index ||
                                    (literal.dtype() == DType::Float64 && isFloat(other.dtype())));
  };
  if (a.dtype() != b.dtype()) {
    if (adopts(b, a))
      b = cast(a.dtype(), b);
    else if (adopts(a, b))
      a = cast(b.dtype(), a);
    else
      throw internalError(fmt::format("operands of types {} and {}", a.dtype(), b.dtype()));
  }
  if (a.lanes() == b.lanes())
    return {a, b};
  invariant(a.lanes() == 1 || b.lanes() == 1, "vectors of different lengths");
  return a.lanes() == 1 ? std::pair(splat(a, b.lanes()), b) : std::pair(a, splat(b, a.lanes()));
}

bool fitsIn(DType type, const Expr &index) {
  const Interval range = index.bounds();
  return range.min > -Interval::limit && range.max < Interval::limit &&
         range.min >= lowestValue(type).integer() && range.max <= highestValue(type).integer();
}

/// The Index that a signed integer stands for. Shape arithmetic in int64 tensors is seen through
/// this way, so that it simplifies like the dimensions it came from.
std::optional<Expr> underlyingIndex(const Expr &e) {
  if (!isSigned(e.dtype()) || e.lanes() != 1)
    return std::nullopt;
  if (e.isConstant())
    return Expr(*e.asInteger());
  if (e.op() == Op::Cast && e.operand(0).dtype() == DType::Index &&
      (e.dtype() == DType::Int64 || fitsIn(e.dtype(), e.operand(0))))
    return e.operand(0);
  return std::nullopt;
}

std::optional<Expr> asIndexArithmetic(Op op, const Expr &a, const Expr &b) {
  const std::optional<Expr> x = underlyingIndex(a);
  const std::optional<Expr> y = underlyingIndex(b);
  if (!x || !y || (op >= Op::And && op <= Op::ShiftRight))
    return std::nullopt;
  if (isComparison(op))
    return indexBinary(op, *x, *y);
  // Hashes and the like overflow on purpose, which an Index may not.
  const auto isSmall = [](const Expr &e) { return !e.isConstant() || fitsIn(DType::Int32, e); };
  if (op != Op::Min && op != Op::Max && !(isSmall(*x) && isSmall(*y)))
    return std::nullopt;
  if ((op == Op::Div || op == Op::Mod) && !(provablyNonNegative(*x) && y->bounds().min > 0))
    return std::nullopt;
  if (op == Op::Mul && !(fitsIn(DType::Int32, *x) && fitsIn(DType::Int32, *y)) &&
      (x->readsMemory() || y->readsMemory()))
    return std::nullopt;
  return cast(a.dtype(), indexBinary(op, *x, *y));
}

bool isExactly(const Expr &e, double value) {
  const Expr scalar = uniformValue(e).value_or(e);
  return scalar.isConstant() && scalar == cast(e.dtype(), value);
}

std::optional<Expr> applyIdentity(Op op, const Expr &a, const Expr &b) {
  if (op == Op::Mul && isExactly(a, 1))
    return b;
  if ((op == Op::Mul || op == Op::Div) && isExactly(b, 1))
    return a;
  if (a.dtype() != DType::Bool || (op != Op::And && op != Op::Or))
    return std::nullopt;
  const double neutral = op == Op::And;
  if (a == b || isExactly(b, neutral) || isExactly(a, 1 - neutral))
    return a;
  if (isExactly(a, neutral) || isExactly(b, 1 - neutral))
    return b;
  return std::nullopt;
}

} // namespace

// The commonest literals are kept, which spares most trips to the pool.

Expr::Expr(bool value) {
  static const std::array literals{constant(DType::Bool, Scalar::ofInteger(0)),
                                   constant(DType::Bool, Scalar::ofInteger(1))};
  node = literals[value].node;
}

Expr::Expr(double value) : Expr(constant(DType::Float64, Scalar::ofReal(value))) {}

Expr Expr::indexLiteral(int64_t value) {
  const auto make = [](int64_t number) {
    return constant(DType::Index, Scalar::ofInteger(number));
  };
  static const auto small =
      std::views::iota(0, 257) | std::views::transform(make) | std::ranges::to<Exprs>();
  return value >= 0 && value < std::ssize(small) ? small[value] : make(value);
}

Expr constant(DType type, Scalar value) {
  return intern({.op = Op::Constant, .dtype = type, .scalar = value});
}

Expr symbol(std::string name, Interval range) {
  return intern(
      {.op = Op::Symbol, .dtype = DType::Index, .name = std::move(name), .bounds = range});
}

Expr measuredSymbol(std::string name, Interval range, const Value &token) {
  return intern({.op = Op::Symbol,
                 .dtype = DType::Index,
                 .name = std::move(name),
                 .source = token,
                 .bounds = range});
}

Expr variable(std::string name, DType type, int lanes) {
  return intern({.op = Op::Variable, .dtype = type, .lanes = lanes, .name = std::move(name)});
}

Expr indexVariable(std::string name, Interval range) {
  return intern(
      {.op = Op::Variable, .dtype = DType::Index, .name = std::move(name), .bounds = range});
}

Expr axis(std::string name, const Expr &extent) {
  invariant(extent.dtype() == DType::Index, "an extent is not an Index");
  return intern(
      {.op = Op::Variable, .dtype = DType::Index, .name = std::move(name), .extent = extent});
}

Expr checked(const Expr &index, const Expr &extent, std::string message, const Expr &predicate) {
  Expr position = cast(DType::Index, index);
  if (provably((position >= 0) & (position < extent)))
    return position;
  return intern({.op = Op::Checked,
                 .dtype = DType::Index,
                 .operands = {predicate, position, extent},
                 .name = std::move(message)});
}

Expr cast(DType type, const Expr &value) {
  if (value.dtype() == type)
    return value;
  if (value.isConstant())
    return fold(Op::Cast, type, value, value);
  // A storage-only type converts only to and from its arithmetic type.
  const DType via = arithmeticType(isStorageOnly(value.dtype()) ? value.dtype() : type);
  if (via != type && via != value.dtype())
    return cast(type, cast(via, value));
  if (const auto index = underlyingIndex(value); index && !isStorageOnly(type))
    return cast(type, *index);
  if (type == DType::Bool)
    return !equal(value, 0);
  return intern({.op = Op::Cast, .dtype = type, .lanes = value.lanes(), .operands = {value}});
}

Expr bitcast(DType type, const Expr &value) {
  invariant(byteSize(type) == byteSize(value.dtype()), "a bitcast changes the width");
  if (value.dtype() == type)
    return value;
  if (value.isConstant())
    return fold(Op::Bitcast, type, value, value);
  return intern({.op = Op::Bitcast, .dtype = type, .lanes = value.lanes(), .operands = {value}});
}

Expr select(const Expr &condition, const Expr &ifTrue, const Expr &ifFalse) {
  invariant(condition.dtype() == DType::Bool, "a condition is not boolean");
  auto [a, b] = unify(ifTrue, ifFalse);
  const Expr test = uniformValue(condition).value_or(condition);
  if (a.lanes() < condition.lanes()) {
    a = splat(a, condition.lanes());
    b = splat(b, condition.lanes());
  }
  if (test.is(1) || a == b)
    return a;
  if (test.is(0))
    return b;
  if (a.op() == Op::Load && predicateOf(a) == test && isExactly(b, 0))
    return a;
  if (a.dtype() != DType::Index)
    if (const auto x = underlyingIndex(a), y = underlyingIndex(b); x && y && !test.readsMemory())
      return cast(a.dtype(), select(test, *x, *y));
  return internOp(Op::Select, {test, a, b});
}

Expr unary(Op op, const Expr &x) {
  if (isStorageOnly(x.dtype()))
    return cast(x.dtype(), unary(op, cast(arithmeticType(x.dtype()), x)));
  if (!isFloat(x.dtype()) && op == Op::Neg)
    return 0 - x;
  if (!isFloat(x.dtype()) && op == Op::Abs)
    return isSigned(x.dtype()) ? max(x, -x) : x;
  invariant(isFloat(x.dtype()) == (op != Op::Not), "a unary operation on the wrong type");
  if (x.isConstant())
    return fold(op, x.dtype(), x, x);
  if (op == x.op() && (op == Op::Not || op == Op::Neg))
    return x.operand(0);
  return internOp(op, {x});
}

Expr binary(Op op, const Expr &left, const Expr &right) {
  const auto [a, b] = unify(left, right);
  const DType type = a.dtype();
  const DType resultType = isComparison(op) ? DType::Bool : type;
  if (const DType wide = arithmeticType(type); wide != type)
    return cast(resultType, binary(op, cast(wide, a), cast(wide, b)));
  if (type == DType::Index)
    return indexBinary(op, a, b);
  if (a.isConstant() && b.isConstant())
    return fold(op, resultType, a, b);
  if (const auto simpler = applyIdentity(op, a, b))
    return *simpler;
  if (const auto index = asIndexArithmetic(op, a, b))
    return *index;
  return internOp(op, {a, b});
}

Expr pack(Exprs elements) {
  if (elements.size() == 1)
    return elements[0];
  const DType type = elements[0].dtype();
  const auto lanes = static_cast<int>(elements.size());
  return intern({.op = Op::Pack, .dtype = type, .lanes = lanes, .operands = std::move(elements)});
}

Expr extract(const Expr &vector, const Expr &lane) {
  if (vector.lanes() == 1)
    return vector;
  if (vector.op() == Op::Pack && lane.isConstant())
    return vector.operand(*lane.asInteger());
  return intern({.op = Op::Extract, .dtype = vector.dtype(), .operands = {vector, lane}});
}

std::optional<Expr> uniformValue(const Expr &e) {
  if (e.lanes() == 1)
    return e;
  if (e.op() == Op::Pack && std::ranges::count(e.operands(), e.operand(0)) == e.lanes())
    return e.operand(0);
  return std::nullopt;
}

Expr fence(const Expr &product) {
  return product.op() == Op::Mul ? internOp(Op::Fence, {product}) : product;
}

Expr dot(const Expr &sums, const Expr &group, const Expr &groups) {
  invariant(groups.lanes() % sums.lanes() == 0 && groups.lanes() % group.lanes() == 0,
            "a dot product of unequal lengths");
  return intern({.op = Op::Dot,
                 .dtype = sums.dtype(),
                 .lanes = sums.lanes(),
                 .operands = {sums, group, groups}});
}

Expr shuffleXor(const Expr &x, int mask) {
  return intern({.op = Op::ShuffleXor, .dtype = x.dtype(), .operands = {x, mask}});
}

Expr withOperands(const Expr &e, Exprs operands) {
  if (operands == e.operands())
    return e;
  switch (e.op()) {
  case Op::Load:
    return load(e.source(), {operands.begin() + 1, operands.end()}, operands[0], e.lanes());
  case Op::Checked:
    return checked(operands[1], operands[2], e.name(), operands[0]);
  case Op::Cast:
    return cast(e.dtype(), operands[0]);
  case Op::Bitcast:
    return bitcast(e.dtype(), operands[0]);
  case Op::Select:
    return select(operands[0], operands[1], operands[2]);
  case Op::Fence:
    return fence(operands[0]);
  case Op::Pack:
    return pack(std::move(operands));
  case Op::Extract:
    return extract(operands[0], operands[1]);
  case Op::Dot:
    return dot(operands[0], operands[1], operands[2]);
  case Op::ShuffleXor:
    return shuffleXor(operands[0], *operands[1].asInteger());
  default:
    if (operands.size() == 1)
      return unary(e.op(), operands[0]);
    return *std::ranges::fold_left_first(
        operands, [&](const Expr &a, const Expr &b) { return binary(e.op(), a, b); });
  }
}

} // namespace modelc
