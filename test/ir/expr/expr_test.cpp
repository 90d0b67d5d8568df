#include "ir/expr/expr_printer.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/error.h"

#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <random>

using namespace modelc;

template <> struct Catch::StringMaker<Expr> {
  static std::string convert(const Expr &e) { return exactText(e); }
};

namespace {

const Expr n = symbol("n", {1, 9});
const Expr m = symbol("m", {1, INT32_MAX});
const Expr shift = indexVariable("shift", {-7, 5});
const Expr i = axis("i", n);
const Expr j = axis("j", m * 2);
const Expr k = axis("k", 6);
const Exprs leaves{n, m, shift, i, j, k};

constexpr size_t pointCount = 24;

/// An expression, and what plain arithmetic on the operations that built it gives at each point.
struct Sample {
  Expr expr;
  std::array<int64_t, pointCount> values{};
};

int64_t floorOf(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::floor(static_cast<long double>(a) / b));
}

class Sampler {
public:
  explicit Sampler(unsigned seed) : random(seed) {
    for (const Expr &leaf : leaves)
      atoms.push_back({leaf});
    for (size_t p = 0; p < pointCount; ++p) {
      const int64_t nValue = within(1, 9);
      const int64_t mValue = within(1, 12);
      const std::array values{
          nValue,      mValue, within(-7, 5), within(0, nValue - 1), within(0, (2 * mValue) - 1),
          within(0, 5)};
      for (size_t leaf = 0; leaf < values.size(); ++leaf)
        atoms[leaf].values[p] = values[leaf];
    }
  }

  Sample index(int depth) {
    if (depth == 0)
      return random() % 4 ? atoms[random() % atoms.size()] : number(within(-9, 9));
    const Sample a = index(depth - 1);
    const auto other = [&] { return index(random() % depth); };
    switch (random() % 9) {
    case 0:
      return apply(Op::Sub, a, other());
    case 1:
      return apply(Op::Mul, a, index(0));
    case 2:
      return apply(random() % 2 ? Op::Min : Op::Max, a, other());
    case 3:
    case 4:
      return apply(random() % 2 ? Op::Div : Op::Mod, a, divisor());
    case 5: { // Digits that recombine() may put together.
      const Sample base = divisor();
      const Sample high = apply(Op::Mul, apply(Op::Div, a, base), random() % 4 ? base : divisor());
      return apply(Op::Add, high, apply(Op::Mod, a, base));
    }
    default:
      return apply(Op::Add, apply(Op::Mul, a, divisor()), other());
    }
  }

  static Sample apply(Op op, const Sample &a, const Sample &b) {
    Sample result{binary(op, a.expr, b.expr)};
    for (size_t p = 0; p < pointCount; ++p)
      result.values[p] = directly(op, a.values[p], b.values[p]);
    return result;
  }

  /// Whether `e` has the sample's value, within its own bounds, at every point.
  bool agrees(const Expr &e, const Sample &sample) const {
    for (size_t p = 0; p < pointCount; ++p) {
      Exprs point;
      for (const Sample &atom : atoms)
        point.emplace_back(atom.values[p]);
      const int64_t value = sample.values[p];
      if (!substitute(e, leaves, point).is(value) || value < e.bounds().min ||
          value > e.bounds().max)
        return false;
    }
    return true;
  }

private:
  static int64_t directly(Op op, int64_t a, int64_t b) {
    // clang-format off
    switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return floorOf(a, b);
    case Op::Mod: return a - (floorOf(a, b) * b);
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    default: return a == b;
    }
    // clang-format on
  }

  /// Mostly the ends of the range, where proofs go wrong.
  int64_t within(int64_t min, int64_t max) {
    const std::array<int64_t, 3> choices{min, max,
                                         min + static_cast<int64_t>(random() % (max - min + 1))};
    return choices[random() % choices.size()];
  }

  static Sample number(int64_t value) {
    Sample sample{value};
    sample.values.fill(value);
    return sample;
  }

  Sample divisor() {
    constexpr std::array constants{1, 2, 3, 4, 6, 12};
    Sample factor = number(constants[random() % constants.size()]);
    if (random() % 2)
      return factor;
    return apply(random() % 4 ? Op::Mul : Op::Add, atoms[random() % 2], factor);
  }

  std::mt19937 random;
  std::vector<Sample> atoms;
};

} // namespace

TEST_CASE("simplifying, bounding and recombining an index keep its value") {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Sampler sampler(seed);
    const Sample a = sampler.index(1 + (seed % 4));
    const Sample b = sampler.index(seed % 3);
    CAPTURE(seed, a.expr, b.expr);
    REQUIRE(sampler.agrees(a.expr, a));
    REQUIRE(sampler.agrees(recombine(a.expr), a));
    for (const Op op : {Op::Less, Op::LessEqual, Op::Equal}) {
      const Sample comparison = Sampler::apply(op, a, b);
      REQUIRE(sampler.agrees(comparison.expr, comparison));
    }
  }
}

TEST_CASE("positions and indices convert without leaving divisions behind") {
  const Shape shape{n, m * 2, 6};
  const Expr position = flatten({i, j, k}, shape);
  CHECK(unflatten(position, shape) == Indices{i, j, k});
  CHECK(provably(position < product(shape)));
  CHECK_FALSE((position < product(shape) - 1).isConstant());
  CHECK(strideOf(position, i) == m * 12);
  CHECK_FALSE(strideOf(position / 4, k));

  const Expr flat = axis("flat", product(shape));
  CHECK(recombine(flatten(unflatten(flat, shape), shape)) == flat);
}

TEST_CASE("an index that overflows is an error") { CHECK_THROWS_AS(n * INT64_MAX * 2, Error); }

TEST_CASE("identities that fail for NaN, infinity or -0 are not applied") {
  const Expr x = variable("x", DType::Float32);
  const Expr y = variable("y", DType::Float32);
  const auto at = [&](const Expr &e, double xValue, double yValue = 0) {
    const Exprs values{cast(DType::Float32, xValue), cast(DType::Float32, yValue)};
    return cast(DType::Float64, substitute(e, {x, y}, values)).scalar().real();
  };
  // NOLINTBEGIN(misc-redundant-expression)
  CHECK(std::isnan(at(x * 0, INFINITY)));
  CHECK(std::isnan(at(x - x, INFINITY)));
  CHECK(std::isnan(at(x / x, 0)));
  CHECK(at(equal(x, x), NAN) == 0);
  CHECK(at(x <= x, NAN) == 0);
  // NOLINTEND(misc-redundant-expression)
  CHECK(at(!(x < y), NAN) == 1);
  CHECK(std::isnan(at(min(x, -HUGE_VAL), NAN)));
  CHECK(std::isnan(at(max(y, x), NAN)));
  CHECK_FALSE(std::signbit(at(x + 0, -0.0)));
  CHECK_FALSE(std::signbit(at(0 - x, 0)));
  CHECK(at(x + y - y, 1, 1e30) == 0);
  CHECK(at(cast(DType::Float32, cast(DType::Float16, x)), 2049) == 2048);
  CHECK(x * 1 == x);
}

TEST_CASE("expressions print as they would be written") {
  CHECK(toString(n * 3 - 1) == "3*n - 1");
  CHECK(toString((m - 1) / 2) == "(m - 1)/2");
  const Expr x = variable("x", DType::Float32);
  CHECK(toString((x + 0.5) * exp(x)) == "(x + 0.5) * exp(x)");

  Expr doubling = x;
  for (int step = 0; step < 60; ++step)
    doubling = doubling + doubling;
  CHECK(toString(doubling).size() < 2000);
}

TEST_CASE("a loose bound does not bring a huge constant into a division") {
  const Expr a = symbol("a", {0, INT32_MAX});
  const Expr b = symbol("b", {0, INT32_MAX});
  CHECK(toString((a - b + 5) / 2 - (a - b + 1) / 2) == "2");
  for (const Expr &literal : collect({(a - b + 5) / 2}, Op::Constant))
    CHECK(std::abs(*literal.asInteger()) <= 2);
}

TEST_CASE("strides and crops leave an extent flat") {
  const Expr length = symbol("length", {0, INT32_MAX});
  Expr halved = length, cropped = length;
  for (int layer = 0; layer < 5; ++layer) {
    halved = (halved + 1) / 2;
    cropped = max(cropped - 2, 0);
  }
  CHECK(halved == (length + 31) / 32);
  CHECK(cropped == max(length - 10, 0));
  CHECK(min(min(length, 9) + 2, 7) == min(length + 2, 7));
  // Here the inner limit still counts.
  CHECK(exactText(max(max(length - 9, 0) + 2, 3) - max(length - 7, 3)) == "0");
  CHECK(substitute(max(max(length - 9, 4) + 2, 3), {{length, 0}}) == Expr(6));
}

TEST_CASE("a size that is a huge tree prints in little space") {
  Expr size = m;
  for (int level = 0; level < 100; ++level)
    size = select(equal(size, 1), symbol(fmt::format("n{}", level), {0, 99}), size);
  CHECK(exactText(size).size() < 10'000);
  CHECK(inlineText(size, 4096) == std::nullopt);
  CHECK(inlineText(2 * m + 1, 7) == "2*m + 1");
  CHECK(inlineText(2 * m + 1, 6) == std::nullopt);

  // Messages show neither such a size nor the compiler's own symbols.
  const Expr measured = measuredSymbol("size#1.0", {0, 99}, Value::token("token"));
  CHECK(toString(Shape{2 * m + 1, size, measured + 1, 3}) == "[2*m + 1,?,?,3]");
}

TEST_CASE("a load is rewritten once, even if a select then simplifies to it") {
  const Value first("first", DType::Float32, {4}), second("second", DType::Float32, {4});
  const Value both("both", DType::Float32, {8});
  const Expr i = axis("i", 4);
  const Expr moved = rewriteLoads(select(i < 2, first({i}), second({i})),
                                  [&](const Expr &load) { return both.at(offsetOf(load) + 1); });
  CHECK(moved == both.at(i + 1));
}
