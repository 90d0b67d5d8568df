// Tree ensembles on every target: each row reaches the interpreter's leaves, and so gets its bits.
#include "interpreter/interpreter.h"
#include "ir/graph/builder.h"
#include "ir/graph/forest.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <random>

namespace modelc::test {
namespace {

constexpr int64_t featureCount = 5;
constexpr double inf = std::numeric_limits<double>::infinity();

struct Kind {
  DType type = DType::Float32;
  int trees = 21;
  int depth = 4;
  int64_t targets = 1;
  int64_t width = 1;
  Op combiner = Op::Add;
  bool hasTargetPerTree = true;
};

/// Few values, so that features meet thresholds, and those at which a key could be off by one.
double edgyNumber(std::minstd_rand &random, DType type) {
  const bool isSingle = type == DType::Float32;
  const double above = isSingle ? std::nextafter(1.0F, 2.0F) : std::nextafter(1.0, 2.0);
  const double tiny = isSingle ? 0x1p-149 : 0x1p-1074;
  const std::array numbers{-inf, -above, -1.0, -tiny, -0.0, 0.0,         tiny,
                           1.0,  above,  2.0,  3.0,   inf,  double{NAN}, -double{NAN}};
  return numbers[random() % numbers.size()];
}

class Grower {
public:
  explicit Grower(const Kind &kind) : kind(kind) {}

  Forest grow() {
    for (tree = 0; tree < kind.trees; ++tree)
      forest.roots.push_back(node(tree % 7 == 6 ? 0 : kind.depth));
    forest.combiner = kind.combiner;
    forest.targetCount = kind.targets;
    forest.weights = {
        "weights",
        Tensor::ofReals(kind.type, {std::ssize(forest.firstTargets), kind.width}, weights)};
    return forest;
  }

private:
  Forest::Child leaf() {
    const int64_t places = kind.targets - kind.width + 1;
    forest.firstTargets.push_back((kind.hasTargetPerTree ? tree : random()) % places);
    for (int64_t i = 0; i < kind.width; ++i)
      weights.push_back((static_cast<double>(random() % 2001) / 1000) - 1);
    return ~static_cast<Forest::Child>(forest.firstTargets.size() - 1);
  }

  Forest::Child add(const Forest::Branch &branch) {
    forest.branches.push_back(branch);
    return static_cast<Forest::Child>(forest.branches.size() - 1);
  }

  Forest::Child node(int depth) {
    if (depth == 0)
      return leaf();
    // Lopsided, so that rows end at different depths.
    Forest::Branch branch{edgyNumber(random, kind.type),
                          static_cast<int32_t>(random() % featureCount),
                          node(depth - 1),
                          node(random() % std::min(depth, 4)),
                          static_cast<Forest::Test>(random() % 7),
                          random() % 2 == 0};
    if (branch.test == Forest::Test::Member) {
      std::vector<double> set(random() % 5);
      std::ranges::generate(set, [&] { return edgyNumber(random, kind.type); });
      std::erase_if(set, [](double x) { return std::isnan(x); });
      std::ranges::sort(set);
      branch.threshold = static_cast<double>(forest.sets.size());
      forest.sets.push_back(set);
    } else if (branch.test == Forest::Test::Equal) {
      // A chain that shares its child, as LightGBM's categories do.
      Forest::Branch link = branch;
      link.threshold = edgyNumber(random, kind.type);
      link.passesMissing = random() % 4 == 0;
      branch.ifFalse = add(link);
    }
    return add(branch);
  }

  Kind kind;
  std::minstd_rand random;
  int tree = 0;
  Forest forest;
  std::vector<double> weights;
};

Model modelOf(const std::vector<Forest> &forests, const Expr &rows = symbol("n", anyExtent)) {
  Graph graph{.name = "g", .inputs = {Value("x", forests[0].dtype(), {rows, featureCount})}};
  for (const Forest &forest : forests) {
    const Origin origin{"trees", "ai.onnx.ml.TreeEnsemble", graph.originCount++};
    Builder builder(origin);
    const Value y = builder.treeEnsemble(graph.inputs[0], std::make_shared<const Forest>(forest));
    y.rename(fmt::format("y{}", origin.position));
    graph.nodes.push_back(
        {Composite{origin.opType, {}, builder.takeNodes()}, graph.inputs, {y}, {origin}});
    graph.outputs.push_back(y);
  }
  return {"a forest", graph};
}

void checkSameBits(const Model &model, const Targets &targets, const std::vector<int64_t> &sizes) {
  const DType type = model.graph.inputs[0].dtype();
  std::minstd_rand random(1);
  for (const TestTarget &target : targets) {
    const Executable executable(model, target);
    for (const int64_t rows : sizes) {
      CAPTURE(target.name, rows);
      std::vector<double> x(rows * featureCount);
      std::ranges::generate(x, [&] { return edgyNumber(random, type); });
      const Tensors inputs{Tensor::ofReals(type, {rows, featureCount}, x)};
      CHECK(haveSameBits(executable.run(inputs), interpret(model.graph, inputs)));
    }
  }
}

std::vector<std::string> schedulesOf(const Model &model) {
  std::vector<std::string> names;
  const nlohmann::json plan = planOf(model, avx2Cpu());
  for (const auto &kernel : plan["kernels"])
    for (const auto &variant : kernel["variants"])
      names.push_back(variant["schedule"]);
  return names;
}

TEST_CASE("trees give the interpreter's bits, for few rows and for batches") {
  const int depth = GENERATE(3, 20);
  const DType type = GENERATE(DType::Float32, DType::Float64);
  const Model model = modelOf({Grower({type, 21, depth}).grow()});
  checkSameBits(model, type == DType::Float32 ? loadableTargets() : bothDevices(),
                {0, 1, 15, 16, 131});
}

TEST_CASE("leaves vote for their tree's target, for one of their own, or for several") {
  const int depth = GENERATE(2, 14);
  const Model model = modelOf({
      Grower({.depth = depth, .targets = 3}).grow(),
      Grower({.depth = depth, .targets = 3, .combiner = Op::Min, .hasTargetPerTree = false}).grow(),
      Grower({.depth = depth, .targets = 15, .width = 15}).grow(),
      Grower({.depth = depth,
              .targets = 300,
              .width = 7,
              .combiner = Op::Max,
              .hasTargetPerTree = false})
          .grow(),
  });
  checkSameBits(model, bothDevices(), {2, 70});
}

TEST_CASE("many trees are shared among tasks and rounds, and still summed in order") {
  checkSameBits(modelOf({Grower({.trees = 2100, .depth = 9}).grow()}), bothDevices(), {1, 3});
}

TEST_CASE("a GPU block takes many rows of a large batch") {
  const Model model = modelOf({Grower({.trees = 35, .depth = 2, .targets = 3}).grow()}, 4101);
  checkSameBits(model, {simulatedCuda()}, {4101});
}

TEST_CASE("a forest of single leaves tests no feature") {
  checkSameBits(modelOf({Grower({.trees = 2, .depth = 0}).grow()}), bothDevices(), {1, 20});
}

TEST_CASE("forests of the same sizes keep their own tests") {
  const Forest first = Grower({}).grow();
  Forest second = first;
  second.weights = {"weights", *first.weights.constant()};
  for (Forest::Branch &branch : second.branches)
    std::swap(branch.ifTrue, branch.ifFalse);
  checkSameBits(modelOf({first, second}), portableTargets(), {1, 20});
}

TEST_CASE("small trees are swept with vectors, and large ones walked") {
  CHECK(
      std::ranges::contains(schedulesOf(modelOf({Grower({.depth = 3}).grow()})), "sweep, 64 rows"));
  CHECK(std::ranges::contains(schedulesOf(modelOf({Grower({.depth = 40}).grow()})),
                              "walk, 128 rows"));
}

} // namespace
} // namespace modelc::test
