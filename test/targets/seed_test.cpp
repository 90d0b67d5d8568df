// Random operators take a seed when they run.
#include "interpreter/interpreter.h"
#include "ir/tensor/dlpack_types.h"
#include "models/targets.h"
#include "runner/compiled_model.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

/// The last two set the bit that is the sign of a size.
constexpr uint64_t seeds[] = {0, 1, uint64_t{1} << 32, uint64_t{1} << 63, UINT64_MAX};

Tensors runSeeded(const Executable &executable, const Tensors &inputs, uint64_t seed) {
  const CompiledLibrary &library = executable.library();
  return CompiledModel(library, {.threads = 2, .simulated = library.usesGpu(), .seed = seed})
      .run(inputs);
}

} // namespace

TEST_CASE("each seed gives its own draws, the same on every target") {
  const TestTarget target = GENERATE(from_range(bothDevices()));
  const Model model = parseModel(R"(
    g (float[n] x) => (few, many, classes, dropped, trips)
        <float[1,4] logits = {0,0,0,0}, float half = {0.5}, bool on = {1}, int64 count = {3}> {
      few = RandomUniform<shape = [3]>()
      many = RandomUniformLike(x)
      classes = Multinomial<sample_size = 40>(logits)
      dropped = Dropout(x, half, on)
      trips = Loop(count, "") <body = b (i, c) => (c, t) { t = RandomUniform<shape = [2]>() }>
    })");
  const Executable executable(model, target);
  const Tensors inputs = seededInputs(model, {{"n", 100}});
  std::vector<Tensors> earlier;
  for (const uint64_t seed : seeds) {
    CAPTURE(target.name, seed);
    const Tensors draws = runSeeded(executable, inputs, seed);
    CHECK(haveSameBits(draws, interpret(model.graph, inputs, {}, seed)));
    for (const Tensors &other : earlier)
      for (size_t i = 0; i < draws.size(); ++i)
        CHECK(elementsOf(draws[i]) != elementsOf(other[i]));
    earlier.push_back(draws);
  }
}

TEST_CASE("the seed 0 gives the draws of the releases that took no seed") {
  const Model model = parseModel(R"(
    g () => (u, n, m) <float[1,4] logits = {0,0,0,0}> {
      u = RandomUniform<shape = [3], seed = 5.0>()
      n = RandomNormal<shape = [3]>()
      m = Multinomial<sample_size = 6>(logits)
    })");
  const TestTarget target = GENERATE(from_range(bothDevices()));
  const Tensors draws = runSeeded(Executable(model, target), {}, 0);
  CHECK(elementsOf(draws[0]) == std::vector<double>{0.16144425F, 0.10035056F, 0.7686081F});
  CHECK(elementsOf(draws[1]) == std::vector<double>{0.17112385F, 1.1987295F, -1.0352548F});
  CHECK(elementsOf(draws[2]) == std::vector<double>{0, 1, 2, 2, 3, 3});
}

TEST_CASE("a size that is drawn is measured in each run") {
  const Model model = parseModel(R"(
    g () => (y) {
      drawn = RandomUniform<shape = [1], low = 1.0, high = 1000.0>()
      size = Cast<to = 7>(drawn)
      y = ConstantOfShape(size)
    })");
  const Executable executable(model, nativeCpu());
  for (const uint64_t seed : seeds)
    CHECK(runSeeded(executable, {}, seed)[0].extents() ==
          interpret(model.graph, {}, {}, seed)[0].extents());
  CHECK(runSeeded(executable, {}, 0)[0].size() != runSeeded(executable, {}, 1)[0].size());
}

TEST_CASE("a context takes a new seed in each run, and none from a caller that predates seeds") {
  const TestTarget target = GENERATE(from_range(bothDevices()));
  const Model model =
      parseModel("g () => (y) { t = RandomUniform<shape = [8]>()  y = Softmax(t) }");
  const Executable executable(model, target.withoutFusion());
  const ModelcApi &api = executable.library().api();
  ModelcModel *loaded = nullptr;
  ModelcContext *context = nullptr;
  REQUIRE(api.create_model(nullptr, &loaded, nullptr) == MODELC_OK);
  REQUIRE(api.create_context(loaded, nullptr, &context, nullptr) == MODELC_OK);

  const Tensor y(DType::Float32, {8});
  const DLTensor view = dlpackView(y);
  const auto drawsWith = [&](const ModelcRunOptions &options) {
    CHECK(api.run(context, nullptr, 0, &view, 1, &options, nullptr) == MODELC_OK);
    return elementsOf(y);
  };
  const auto freshDraws = [&](uint64_t seed) {
    return elementsOf(runSeeded(executable, {}, seed)[0]);
  };
  // On a GPU, the later runs replay a CUDA graph.
  for (const uint64_t seed : seeds)
    CHECK(drawsWith({.size = sizeof(ModelcRunOptions), .seed = seed}) == freshDraws(seed));
  CHECK(drawsWith({.size = offsetof(ModelcRunOptions, seed), .seed = 7}) == freshDraws(0));
  api.release_context(context);
  api.release_model(loaded);
}
