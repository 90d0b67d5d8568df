// Ends endless loops, in libraries that the modelc program compiles.
#include "cuda/simulator/simulator.h"
#include "ir/tensor/dlpack_types.h"
#include "runner/checks.h"
#include "runner/compiled_library.h"
#include "runner/timing.h"
#include "support/process.h"

#include <catch2/generators/catch_generators.hpp>

#include <atomic>
#include <thread>

using namespace modelc;
using namespace modelc::test;
using namespace std::chrono_literals;

namespace {

/// Applies an operator to x so many times.
class Repeater {
public:
  Repeater(std::string_view op, const std::string &target) {
    writeFile(folder / "m.onnxtxt", fmt::format(R"(g (int64 trips, float[2] x) => (y) {{
      y = Loop<body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) {{
        d = Identity(c)  t = {}(s) }}>(trips, "", x) }})",
                                                op));
    std::vector<std::string> command{MODELC_PROGRAM, "compile", "m.onnxtxt", "--target=" + target};
    if (target == "cuda")
      command.emplace_back("--cuda-arch=sm_80");
    const ProcessResult result = runProcess(command, folder.path());
    INFO(result.errors);
    REQUIRE(result.status == 0);
    library.emplace(folder / "m.so");
    if (library->usesGpu())
      simulator.emplace(folder / "m.cu");
    REQUIRE(library->api().create_model(nullptr, &model, &error) == MODELC_OK);
    REQUIRE(library->api().create_context(model, nullptr, &context, &error) == MODELC_OK);
  }
  Repeater(const Repeater &) = delete;
  ~Repeater() {
    library->api().release_context(context);
    library->api().release_model(model);
  }

  ModelcStatus run(int64_t trips, ModelcRunOptions options) {
    const Tensor count = Tensor::ofIntegers(DType::Int64, {}, {trips}), x = floats({2}, {1, 2});
    const DLTensor inputs[] = {dlpackView(count), dlpackView(x)}, output = dlpackView(y);
    options.size = sizeof options;
    return library->api().run(context, inputs, 2, &output, 1, &options, &error);
  }

  Tensor y{DType::Float32, {2}};
  ModelcError error = {};

private:
  TemporaryDirectory folder;
  std::optional<cuda::Simulator> simulator;
  std::optional<CompiledLibrary> library;
  ModelcModel *model = nullptr;
  ModelcContext *context = nullptr;
};

} // namespace

TEST_CASE("a flag, a timeout or a poll ends an endless loop, and the context runs again") {
  const std::string target = GENERATE("cpu", "cuda");
  // The second leaves the loop no kernel.
  const std::string op = GENERATE("Neg", "Identity");
  CAPTURE(target, op);
  Repeater repeater(op, target);
  const auto checkStops = [&](const ModelcRunOptions &options, const std::string &message) {
    CHECK(repeater.run(INT64_MAX, options) == MODELC_STOPPED);
    CHECK_THAT(repeater.error.message, ContainsSubstring(message));
    REQUIRE(repeater.run(101, {.timeout_seconds = 1000}) == MODELC_OK);
    CHECK(valuesOf(repeater.y) == (op == "Neg" ? Reals{-1, -2} : Reals{1, 2}));
  };

  int32_t flag = 0;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(100ms);
    std::atomic_ref(flag).store(1);
  });
  checkStops({.cancel = &flag}, "cancelled");
  CHECK(repeater.run(0, {.cancel = &flag}) == MODELC_STOPPED);

  const Stopwatch stopwatch;
  checkStops({.timeout_seconds = 0.05}, "timeout");
  CHECK(stopwatch.milliseconds() >= 50);
  CHECK(repeater.run(1, {.timeout_seconds = -1}) == MODELC_INVALID_ARGUMENT);

  int polls = 0;
  const ModelcPoll stopAtSecond = [](void *count) -> int32_t {
    return ++*static_cast<int *>(count) == 2;
  };
  checkStops({.poll = stopAtSecond, .poll_data = &polls}, "poll");
  CHECK(polls == 2);
}
