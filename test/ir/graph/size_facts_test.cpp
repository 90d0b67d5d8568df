#include "ir/expr/expr_printer.h"
#include "ir/graph/size_facts.h"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <random>

using namespace modelc;

namespace {

const Expr n = symbol("n", {0, INT32_MAX});
const Expr m = symbol("m", {0, INT32_MAX});

SizeFacts knowing(const Exprs &conditions) {
  SizeFacts facts;
  for (const Expr &condition : conditions)
    facts.learn(condition);
  return facts;
}

/// Sizes and conditions of the forms that importers make.
class Sampler {
public:
  explicit Sampler(unsigned seed) : random(seed) {}

  Expr size(int depth) {
    if (depth == 0)
      return random() % 2 ? n : m;
    const Expr a = size(depth - 1), b = random() % 2 ? size(0) : small();
    const Exprs forms{a - small(),       a + b,     a * (small() + 1), a / (small() + 2),
                      a % (small() + 2), max(a, b), min(a, b),         select(equal(a, 1), b, a)};
    return forms[random() % forms.size()];
  }

  Expr condition() {
    const Expr a = size(random() % 3), b = random() % 2 ? size(random() % 2) : small();
    const Exprs forms{a > b,
                      a >= b,
                      a <= b,
                      equal(a, b),
                      !equal(a, b),
                      !(a < b),
                      equal(a, b) | equal(a, 1) | equal(b, 1)};
    return forms[random() % forms.size()];
  }

private:
  Expr small() { return random() % 4; }

  std::mt19937 random;
};

} // namespace

TEST_CASE("a requirement bounds the symbols inside it") {
  const SizeFacts facts = knowing({(n + 1) / 2 - 2 > 0, max(m - 4, 0) * n > 0});
  CHECK(facts.proves(n >= 5));
  CHECK_FALSE(facts.proves(n >= 6));
  CHECK(facts.proves(!equal(m, 1)));
  CHECK(facts.simplify(max(n - 5, 0) + min(m, 2)) == n - 3);
  CHECK(facts.simplify(max(n - 6, 0)) == max(n - 6, 0));
}

TEST_CASE("two extents that broadcast and are never 1 are equal") {
  const Expr broadcasts = equal(2 * n, m) | equal(2 * n, 1) | equal(m, 1);
  CHECK(knowing({n > 0, m > 2, broadcasts}).proves(equal(3 * m, 6 * n)));
  CHECK_FALSE(knowing({n > 0, broadcasts}).proves(equal(m, 2 * n)));
}

TEST_CASE("whatever the facts prove or simplify holds wherever they do") {
  int proofs = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    Sampler sampler(seed);
    const Exprs given{sampler.condition(), sampler.condition(), sampler.condition()};
    const SizeFacts facts = knowing(given);
    Exprs claims;
    for (int i = 0; i < 8; ++i) {
      if (const Expr claim = sampler.condition(); !claim.isConstant() && facts.proves(claim))
        claims.push_back(claim);
      if (const Expr size = sampler.size(2); facts.simplify(size) != size)
        claims.push_back(equal(facts.simplify(size), size));
    }
    for (int point = 0; point < 100; ++point) {
      const auto holds = [&](const Expr &e) {
        return substitute(e, {{n, point / 10}, {m, point % 10}}).is(1);
      };
      if (claims.empty() || !std::ranges::all_of(given, holds))
        continue;
      proofs += std::ssize(claims);
      INFO(exactText(given) << " gives " << exactText(claims) << " at " << point);
      REQUIRE(std::ranges::all_of(claims, holds));
    }
  }
  CHECK(proofs > 1000);
}
