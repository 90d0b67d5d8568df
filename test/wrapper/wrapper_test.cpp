// The public C++ interface, on compiled libraries.
#include "modelc/modelc.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <array>

using namespace modelc;
using Catch::Matchers::ContainsSubstring;
using Floats = std::vector<float>;

namespace {

constexpr const char *mixedFile = MODELS_FOLDER "/mixed.so";
constexpr const char *historyFile = MODELS_FOLDER "/history.so";

Context contextOf(const char *file) { return Context(Model(Library::open(file)), {.threads = 1}); }

template <class T> std::vector<T> valuesOf(const Tensor &tensor) {
  return {tensor.elements<T>().begin(), tensor.elements<T>().end()};
}

/// The message of the error that `action` throws, which must have this status.
std::string failureOf(ModelcStatus status, const auto &action) {
  try {
    action();
  } catch (const Error &error) {
    CHECK(error.status() == status);
    return error.what();
  }
  return "no error";
}

bool isLoaded(const char *file) {
  void *handle = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
  return handle && dlclose(handle) == 0;
}

struct Mixed {
  Context context = contextOf(mixedFile);
  const Floats x{0, 5, 0, 7};
  std::array<int64_t, 1> pick{3};
  const std::vector<Input> inputs{{x, {4}}, {pick, {}}};
};

static_assert(std::is_constructible_v<Input, const Floats &, Shape>);
static_assert(std::is_constructible_v<Output, std::span<float>, Shape>);
static_assert(!std::is_constructible_v<Output, const Floats &, Shape>);
static_assert(!std::is_constructible_v<Output, Floats, Shape>);
static_assert(!std::is_constructible_v<Output, const Tensor &>);
static_assert(!std::is_copy_constructible_v<Context>);

} // namespace

TEST_CASE("a library describes its ports") {
  const Library library = Library::open(mixedFile);
  CHECK(library.name() == "mixed");
  CHECK_THAT(std::string(library.graphJson()), ContainsSubstring("\"provenance\""));
  const Port x = library.inputs().at(0);
  CHECK((x.name == "x" && x.shape == Shape{-1} && x.dataType.code == kDLFloat));
  CHECK(x.axes.at(0).text == std::string("n"));
  CHECK(library.outputs().at(1).isOwnedByContext);
  CHECK(library.states().empty());
}

TEST_CASE_METHOD(Mixed, "run returns every output, those that the data sizes too") {
  const std::vector<Tensor> outputs = context.run(inputs);
  CHECK(outputs.at(0).shape().empty());
  CHECK(valuesOf<float>(outputs[0]) == Floats{7});
  CHECK(outputs.at(1).shape() == Shape{1, 2});
  CHECK(valuesOf<int64_t>(outputs[1]) == std::vector<int64_t>{1, 3});

  // An output is an input to the next run, which leaves the earlier results alone.
  const std::vector<Tensor> next = context.run({outputs[2], {pick, {}}});
  CHECK(valuesOf<float>(next[0]) == Floats{outputs[2].elements<float>()[3]});
  CHECK(valuesOf<int64_t>(outputs[1]) == std::vector<int64_t>{1, 3});
  CHECK(context.run({{Floats(4), {4}}, {pick, {}}})[1].shape() == Shape{1, 0});
}

TEST_CASE_METHOD(Mixed, "runInto fills the caller's buffers") {
  CHECK(context.outputShape(inputs, 1) == Shape{1, -1});
  float picked = 0;
  Floats noise(4);
  context.runInto(inputs, {{std::span(&picked, 1), {}}, noTensor, {noise, {4}}});
  context.wait();
  CHECK(picked == 7);
  CHECK(context.ownedOutput(1).shape() == Shape{1, 2});
  CHECK(noise == valuesOf<float>(context.run(inputs)[2]));
}

TEST_CASE_METHOD(Mixed, "the options reach the library") {
  const auto noiseOf = [&](uint64_t seed) {
    return valuesOf<float>(context.run(inputs, {.seed = seed})[2]);
  };
  CHECK(noiseOf(1) == noiseOf(1));
  CHECK(noiseOf(1) != noiseOf(2));

  const std::atomic<int32_t> cancel = 1;
  CHECK_THAT(failureOf(MODELC_STOPPED, [&] { context.run(inputs, {.cancel = &cancel}); }),
             ContainsSubstring("cancelled"));
  CHECK_THAT(failureOf(MODELC_INVALID_ARGUMENT,
                       [&] { context.run(inputs, {.timeout = std::chrono::milliseconds(-1500)}); }),
             ContainsSubstring("timeout"));
  CHECK_THAT(failureOf(MODELC_INVALID_ARGUMENT, [&] { Context(context.model(), {.threads = -1}); }),
             ContainsSubstring("thread count"));
  CHECK_THAT(failureOf(MODELC_INVALID_ARGUMENT,
                       [&] { Model(context.model().library(), {.cpuLevel = "abacus"}); }),
             ContainsSubstring("'abacus'"));
}

TEST_CASE_METHOD(Mixed, "bad tensors throw, and the context can run again") {
  const auto refusal = [&](const auto &action) { return failureOf(MODELC_INVALID_TENSOR, action); };
  CHECK(refusal([&] { Input(x, {5}); }) == "4 elements do not have the shape [5]");
  CHECK(refusal([&] { Input(x, {-2, -2}); }) == "no tensor can have the shape [-2,-2]");
  CHECK_THAT(refusal([&] { Input(x, {INT64_MAX, INT64_MAX}); }), ContainsSubstring("no tensor"));
  CHECK(refusal([&] { context.run({{std::vector<double>(4), {4}}, {pick, {}}}); }) ==
        "input 'x' has type float64, but the model expects float32");
  CHECK_THAT(refusal([&] { valuesOf<int32_t>(context.run(inputs)[0]); }),
             ContainsSubstring("not of the type"));
  CHECK(failureOf(MODELC_INVALID_ARGUMENT, [&] { context.run({}); }) ==
        "the model has 2 inputs, not 0");
  CHECK_THAT(failureOf(MODELC_INVALID_ARGUMENT, [&] { context.outputShape(inputs, 3); }),
             ContainsSubstring("output"));

  pick[0] = 4;
  CHECK_THAT(failureOf(MODELC_INDEX_OUT_OF_RANGE, [&] { context.run(inputs); }),
             ContainsSubstring("out of range"));
  pick[0] = 1;
  CHECK(valuesOf<float>(context.run(inputs)[0]) == Floats{5});
}

TEST_CASE("states can be read, cut, replaced and reset") {
  Context context = contextOf(historyFile);
  const auto add = [&](const Floats &x) {
    return valuesOf<float>(context.run({{x, {std::ssize(x)}}})[0]).at(0);
  };
  CHECK(add({1, 2}) == 3);
  CHECK(add({4}) == 7);
  const Tensor saved = context.state("past");
  CHECK(valuesOf<float>(saved) == Floats{1, 2, 4});

  context.truncateState(1);
  CHECK(add({10}) == 11);
  context.resetState();
  CHECK(context.stateLength() == 0);
  context.setState("past", saved);
  CHECK(add({10}) == 17);
  CHECK(failureOf(MODELC_INVALID_ARGUMENT, [&] { context.state("future"); }) ==
        "the model has no state 'future'");
}

TEST_CASE("a library stays loaded for as long as a context needs it, and no longer") {
  {
    Context context = contextOf(historyFile);
    Context moved = std::move(context);
    CHECK(moved.stateLength() == 0);
    CHECK(isLoaded(historyFile));

    moved = contextOf(mixedFile);
    CHECK(!isLoaded(historyFile));
    CHECK(moved.model().library().name() == "mixed");
  }
  CHECK(!isLoaded(mixedFile));
}

TEST_CASE("a file that is no library of modelc's is refused") {
  const auto refusal = [](const char *file) {
    return failureOf(MODELC_INVALID_ARGUMENT, [&] { Library::open(file); });
  };
  CHECK_THAT(refusal("libm.so.6"), ContainsSubstring("cannot load ./libm.so.6"));
  Dl_info system{};
  REQUIRE(dladdr(dlsym(RTLD_NEXT, "getpid"), &system) != 0);
  CHECK_THAT(refusal(system.dli_fname), ContainsSubstring("was not compiled by modelc"));
}
