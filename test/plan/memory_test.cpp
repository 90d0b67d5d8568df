#include "interpreter/interpreter.h"
#include "ir/expr/rewrite.h"
#include "plan/arena.h"
#include "plan/memory.h"

#include <catch2/catch_test_macros.hpp>

#include <random>

using namespace modelc;

namespace {

const Expr n = symbol("n", {0, INT32_MAX});
const Expr m = symbol("m", {1, 512});

constexpr size_t stepCount = 40;

/// As in a network, each step makes a block, and most blocks die soon.
std::vector<Lifetime> randomBlocks(unsigned seed, const Exprs &units) {
  std::mt19937 random(seed);
  std::vector<Lifetime> blocks;
  for (size_t step = 0; step < stepCount; ++step) {
    const Expr &unit = units[random() % units.size()];
    const Expr bytes = roundUp(unit * (1 + (random() % 8)), 64);
    const size_t longest = random() % 5 == 0 ? 12 : 2;
    blocks.push_back({bytes, step, step + 1 + (random() % longest)});
  }
  return blocks;
}

/// Checks the layout at these values of the symbols, and returns its size over the lower bound.
double checkLayout(const std::vector<Lifetime> &blocks, const ArenaLayout &layout,
                   const Substitution &symbols) {
  std::vector<int64_t> begins, ends;
  for (size_t b = 0; b < blocks.size(); ++b) {
    begins.push_back(evaluate(layout.offsets[b], symbols));
    ends.push_back(begins[b] + evaluate(blocks[b].bytes, symbols));
  }
  const int64_t size = evaluate(layout.bytes, symbols);
  int64_t peak = 0;
  for (size_t a = 0; a < blocks.size(); ++a) {
    REQUIRE((begins[a] >= 0 && begins[a] % 64 == 0 && ends[a] <= size));
    int64_t live = ends[a] - begins[a];
    for (size_t b = 0; b < a; ++b) {
      if (blocks[b].last < blocks[a].first)
        continue;
      REQUIRE(std::min(ends[a], ends[b]) <= std::max(begins[a], begins[b]));
      live += ends[b] - begins[b];
    }
    peak = std::max(peak, live);
  }
  REQUIRE(evaluate(layout.lowerBound, symbols) == peak);
  return static_cast<double>(size) / peak;
}

} // namespace

TEST_CASE("static blocks never overlap, and pack near the bound") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const std::vector<Lifetime> blocks = randomBlocks(seed, {0, 100, 4096, 4096, 10000});
    CHECK(checkLayout(blocks, packArena(blocks), {}) <= 1.1);
  }
}

TEST_CASE("a crowd of blocks is placed quickly, and still never overlaps") {
  std::vector<Lifetime> blocks(1000);
  for (size_t step = 0; step < blocks.size(); ++step)
    blocks[step] = {64 * (1 + (step % 3)), step, step + 300};
  CHECK(checkLayout(blocks, packArena(blocks), {}) <= 1.1);
}

TEST_CASE("symbolic blocks never overlap, whatever the symbols are") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    const std::vector<Lifetime> blocks =
        randomBlocks(seed, {1000, n * 64, n * m * 4, m * m, m / 3});
    const ArenaLayout layout = packArena(blocks);
    for (const int64_t nValue : {0, 1, 33, 100000})
      for (const int64_t mValue : {1, 7, 512})
        checkLayout(blocks, layout, {{n, nValue}, {m, mValue}});
    CHECK(checkLayout(blocks, layout, {{n, 32}, {m, 32}}) <= 1.1);
  }
}

TEST_CASE("what enters or leaves a loop survives all its trips") {
  const auto buffer = [](const char *name) { return Buffer{Value(name, DType::Float32, {16})}; };
  const Buffer in = buffer("in"), out = buffer("out"), entering = buffer("entering"),
               leaving = buffer("leaving"), early = buffer("early"), late = buffer("late");
  const auto copy = [](const Buffer &from, const Buffer &to) { return Step{CopyStep{from, to}}; };
  const Steps body{copy(entering, early), copy(early, out), copy(in, late), copy(late, out),
                   copy(in, leaving)};
  Plan plan{.inputs = {in},
            .outputs = {out},
            .steps = {copy(in, entering),
                      {LoopStep{symbol("trip", {0, 2}), 3, true, body}},
                      copy(leaving, out)}};
  planMemory(plan);

  const auto offset = [&](const Buffer &b) { return plan.locations.at(b).position.asInteger(); };
  CHECK(offset(entering) != offset(late));
  CHECK(offset(entering) != offset(leaving));
  CHECK(offset(leaving) != offset(early));
  CHECK(offset(early) == offset(late));
}
