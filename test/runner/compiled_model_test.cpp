#include "runner/checks.h"
#include "runner/compiled_model.h"
#include "runner/simulation.h"

using namespace modelc;
using namespace modelc::test;

namespace {

std::string refusalOf(std::string_view contents, ErrorKind kind = ErrorKind::Model) {
  const TemporaryDirectory folder;
  writeFile(folder / "model.so", contents);
  return failureOf(kind, [&] { CompiledLibrary(folder / "model.so"); });
}

std::vector<Tensor> shuffleInputs() { return {floats({3}, {1, 2, 3}), longs({2, 0, 1})}; }

/// Simulates the shuffle program with another body for its kernel.
void simulateWith(std::string_view body, const SimulationOptions &options = {}) {
  const TemporaryDirectory folder;
  std::filesystem::copy(program("shuffle"), folder / "model.so");
  writeFile(folder / "model.cu", fmt::format(R"(#include "{}"
    extern "C" __global__ void shuffle(float *, long long *, float *, float *y_, int *, long long n) {{
      const Global<float> y(y_, "y", n);
      {}
    }}
    MODELC_KERNEL(shuffle))",
                                             CUDA_PRELUDE, body));
  runSimulated(CompiledLibrary(folder / "model.so"), shuffleInputs(), options);
}

} // namespace

TEST_CASE("a compiled model takes and returns tensors") {
  CompiledModel model(program("lookup"), {.threads = 2});
  CHECK(typeName(model.library().inputs()[0]) == "float32[rows,4]");
  const std::vector<Tensor> outputs = model.run(lookupInputs({1, 0, 1}));
  CHECK(outputs[0].extents() == Extents{3, 4});
  CHECK(valuesOf(outputs[1]) == Reals{1, 2, 3, 4, 12, 14, 16, 18});
}

TEST_CASE("an unaligned tensor is copied") {
  const Tensor zeros(DType::UInt8, {9});
  std::vector<Tensor> inputs = lookupInputs();
  inputs[2] = Tensor(DType::Int64, {1}, zeros.bytes().data() + 1, nullptr);
  CHECK(valuesOf(CompiledModel(program("lookup")).run(inputs)[0]) == Reals{1, 2, 3, 4});
}

TEST_CASE("wrong inputs are the user's error") {
  CompiledModel model(program("lookup"));
  const auto refusal = [&](const std::vector<Tensor> &inputs) {
    return failureOf(ErrorKind::Usage, [&] { model.run(inputs); });
  };
  std::vector<Tensor> inputs = lookupInputs();
  inputs[1] = Tensor(DType::Float64, {2});
  CHECK_THAT(refusal(inputs), ContainsSubstring("lookup.so: input 'bias' has type float64"));
  CHECK_THAT(refusal(lookupInputs({2})), ContainsSubstring("'picks' holds an index outside"));
  CHECK_THAT(refusal({}), ContainsSubstring("3 inputs, not 0"));
}

TEST_CASE("an observer's exception reaches the caller") {
  CompiledModel model(program("lookup"));
  CHECK_THROWS_AS(
      model.run(model.bind(lookupInputs()), [](const ModelcCall &) { throw std::range_error(""); }),
      std::range_error);
}

TEST_CASE("a file that is not a usable library is explained") {
  const std::string library = readFile(program("lookup"));
  CHECK_THAT(refusalOf(""), ContainsSubstring("not a library compiled by modelc"));
  CHECK_THAT(refusalOf(readFile("/bin/sh")), ContainsSubstring("not a library compiled by modelc"));
  for (const size_t length : {size_t{4}, size_t{100}, library.size() / 2, library.size() - 1})
    CHECK_THAT(refusalOf(library.substr(0, length)), ContainsSubstring("truncated"));
  const size_t half = library.size() / 2;
  CHECK_THAT(refusalOf(library.substr(0, half) + std::string(library.size() - half, '\0')),
             ContainsSubstring("truncated"));
  CHECK_THAT(refusalOf("\x1f\x8b\x08"), ContainsSubstring("a gzip archive"));
  constexpr size_t machineField = 18;
  CHECK_THAT(
      refusalOf(std::string(library).replace(machineField, 1, "\xf3"), ErrorKind::Environment),
      ContainsSubstring("another architecture"));
}

TEST_CASE("simulating needs GPU kernels and their source") {
  const auto simulate = [](const std::string &name) {
    return runSimulated(CompiledLibrary(program(name)), shuffleInputs());
  };
  CHECK(valuesOf(simulate("shuffle")[0]) == Reals{30, 10, 20});
  CHECK_THAT(failureOf(ErrorKind::Usage, [&] { simulate("lookup"); }),
             ContainsSubstring("no GPU kernels"));
  CHECK_THAT(failureOf(ErrorKind::Usage, [&] { simulate("shuffle_mixed"); }),
             ContainsSubstring("shuffle_mixed.cu"));
}

TEST_CASE("a race or a fault in a simulated kernel is a bug in modelc") {
  const std::string_view race = "y.store(0, threadIdx.x);";
  CHECK_THAT(failureOf(ErrorKind::Internal, [&] { simulateWith(race); }),
             ContainsSubstring("output 'y' depends on the order"));
  CHECK_NOTHROW(simulateWith(race, {.orders = {cuda::ThreadOrder::Reverse}}));
  CHECK_THAT(failureOf(ErrorKind::Internal, [] { simulateWith("y.store(n, 0);"); }),
             ContainsSubstring("'y'"));
}
