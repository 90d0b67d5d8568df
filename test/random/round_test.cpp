// The random round covers what it claims to, and fails when it should.
#include "ir/graph/builder.h"
#include "random/batch.h"
#include "random/generators.h"
#include "random/guarded_run.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <set>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

constexpr int64_t length = 17;

/// A library whose one operator is made of primitives that no importer has checked.
class FaultyLibrary {
public:
  explicit FaultyLibrary(const std::function<Value(Builder &, const Value &)> &body) {
    const Value x("x", DType::UInt8, {length});
    Builder builder({"faulty", "Faulty"});
    Graph graph{.inputs = {x}, .outputs = {body(builder, x)}};
    graph.nodes = {
        {Composite{"Faulty", {}, builder.takeNodes()}, {x}, graph.outputs, {{"faulty", "Faulty"}}}};
    compile(graph, {.library = folder / "model.so"});
  }

  void run(Flush flush) const {
    runGuarded(CompiledLibrary(folder / "model.so"), {Tensor(DType::UInt8, {length})}, flush);
  }

  bool crashes(Flush flush) const {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit noCore{};
      setrlimit(RLIMIT_CORE, &noCore);
      std::signal(SIGSEGV, SIG_DFL);
      run(flush);
      _exit(0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
  }

private:
  TemporaryDirectory folder;
};

/// `x`, and a 1 written at `position`.
Value writeAt(Builder &builder, const Value &x, int64_t position) {
  return builder.scatter(x, {}, {1}, std::nullopt, [&](const Indices &, const Indices &) {
    return Builder::Update{{position}, cast(x.dtype(), 1)};
  });
}

} // namespace

TEST_CASE("a guard page catches an access one byte past either end of a buffer") {
  for (const int64_t shift : {-1, 0, 1}) {
    const FaultyLibrary reader([&](Builder &builder, const Value &x) {
      return builder.map(x.shape(), [&](const Indices &at) { return x({at[0] + shift}); });
    });
    const FaultyLibrary writer([&](Builder &builder, const Value &x) {
      return writeAt(builder, x, shift > 0 ? length : shift);
    });
    CAPTURE(shift);
    for (const FaultyLibrary *library : {&reader, &writer}) {
      CHECK(library->crashes(Flush::WithStart) == (shift < 0));
      CHECK(library->crashes(Flush::WithEnd) == (shift > 0));
    }
  }
}

TEST_CASE("a write one byte past an intermediate tensor is caught") {
  const auto writingAt = [](int64_t position) {
    return [=](Builder &builder, const Value &x) {
      const Value written = writeAt(builder, x, position);
      return builder.map(x.shape(), [&](const Indices &at) { return written(at) + x(at); });
    };
  };
  CHECK_NOTHROW(FaultyLibrary(writingAt(length - 1)).run(Flush::WithEnd));
  CHECK_THROWS_WITH(FaultyLibrary(writingAt(length)).run(Flush::WithEnd),
                    ContainsSubstring("wrote byte 17 of the workspace"));
}

TEST_CASE("one wrong element fails its case") {
  const RoundTarget target = roundTargets().front();
  std::vector<Case> cases = casesOf({0, 5}, target);
  size_t spoiled = 0;
  for (Case &one : cases) {
    Tensor &expected = one.runs[0].expected[0];
    if (expected.size() == 0)
      continue;
    const int64_t last = expected.size() - 1;
    const double other = std::abs(expected.realAt(last)) < 0.5 ? 1 : 0;
    expected.set(last, Tensor::ofReals(expected.dtype(), {}, {other}).at(0));
    ++spoiled;
  }
  const std::string faults = checkCases(cases, target);
  CAPTURE(faults);
  CHECK(spoiled > 0);
  CHECK(std::cmp_equal(std::ranges::count(faults, '\n'), spoiled));
}

TEST_CASE("random cases cover every generator and element type, and most are compared exactly") {
  std::set<std::string_view> generators;
  std::set<DType> types;
  size_t outputs = 0, exactOutputs = 0, emptyOutputs = 0;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const Case one = randomCase(seed, {.mostElements = 500});
    generators.insert(one.generators.begin(), one.generators.end());
    for (const Tensor &expected : one.runs.back().expected) {
      types.insert(expected.dtype());
      emptyOutputs += expected.size() == 0;
    }
    outputs += one.errors.size();
    exactOutputs += std::ranges::count(one.errors, 0);
  }
  for (const test::Generator &generator : allGenerators()) {
    CAPTURE(generator.name);
    CHECK(generators.contains(generator.name));
  }
  for (const DType type : allTypes()) {
    CAPTURE(toString(type));
    CHECK(types.contains(type));
  }
  CHECK(exactOutputs > outputs / 2);
  CHECK(emptyOutputs > 0);
}
