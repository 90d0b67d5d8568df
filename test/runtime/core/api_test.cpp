#include "runtime/lookup.h"

#include <catch2/generators/catch_generators.hpp>

#include <malloc.h>

#include <algorithm>
#include <array>
#include <thread>

using namespace modelc::test;

TEST_CASE("a library describes itself without a model") {
  Library library("lookup");
  const ModelcApi &api = *library.api;
  CHECK(library.getApi(MODELC_ABI_VERSION + 1) == nullptr);
  CHECK(api.name() == std::string("lookup"));
  CHECK_THAT(api.graph_json(), ContainsSubstring("kernels"));
  CHECK(api.port_count(MODELC_INPUT) == 3);
  CHECK(api.port_count(MODELC_OUTPUT) == 2);

  ModelcPort port = {.size = sizeof port};
  REQUIRE(api.describe_port(MODELC_INPUT, 2, &port, nullptr) == MODELC_OK);
  CHECK(port.name == std::string("picks"));
  CHECK((port.dtype.code == kDLInt && port.dtype.bits == 64 && port.rank == 1));
  CHECK(api.describe_port(MODELC_OUTPUT, 2, &port, nullptr) == MODELC_INVALID_ARGUMENT);

  ModelcAxis axis = {.size = sizeof axis};
  REQUIRE(api.describe_axis(MODELC_INPUT, 2, 0, &axis, nullptr) == MODELC_OK);
  CHECK(axis.text == std::string("count"));
  CHECK((axis.extent == -1 && axis.min == 0 && axis.max == 1000));
  CHECK(api.describe_axis(MODELC_INPUT, 2, 1, &axis, nullptr) == MODELC_INVALID_ARGUMENT);
}

TEST_CASE("one context runs shapes that grow, shrink and vanish") {
  Instance instance("lookup", GENERATE(0, 1, 3));
  for (const int64_t rows : {3, 1000, 200'000, 3, 400'000}) {
    Lookup tensors(rows, {2, 0, rows - 1});
    REQUIRE(instance.run(tensors) == MODELC_OK);
    CHECK(tensors.isRight());
  }
  Lookup empty(0, {});
  REQUIRE(empty.inputs[0].data == nullptr);
  CHECK(instance.run(empty) == MODELC_OK);
}

TEST_CASE("output shapes follow from the inputs' shapes alone") {
  Instance instance("lookup");
  Lookup tensors(5, {0, 1});
  for (DLTensor &input : tensors.inputs)
    input.data = nullptr;
  std::array<int64_t, 2> shape = {};
  const auto ask = [&](size_t output) {
    return instance.api->output_shape(instance.context, tensors.inputs.data(), 3, output,
                                      shape.data(), &instance.error);
  };
  REQUIRE(ask(0) == MODELC_OK);
  CHECK(shape == std::array<int64_t, 2>{2, 4});
  REQUIRE(ask(1) == MODELC_OK);
  CHECK(shape == std::array<int64_t, 2>{5, 4});
  tensors.tableShape[0] = int64_t{1} << 61;
  CHECK(ask(1) == MODELC_INVALID_TENSOR);
}

TEST_CASE("a wrong tensor is refused by name, and the context stays usable") {
  Instance instance("lookup");
  const auto refusal = [&](auto spoil) {
    Lookup tensors(3, {2, 0});
    spoil(tensors);
    CHECK(instance.run(tensors) == MODELC_INVALID_TENSOR);
    std::string message = instance.message();
    Lookup good(3, {2, 0});
    CHECK((instance.run(good) == MODELC_OK && good.isRight()));
    return message;
  };
  int64_t odd[] = {2, 5};
  int64_t transposed[] = {1, 3};

  CHECK(refusal([](Lookup &t) { t.inputs[0].dtype.bits = 64; }) ==
        "input 'x' has type float64, but the model expects float32");
  CHECK(refusal([](Lookup &t) { t.inputs[0].ndim = 1; }) ==
        "input 'x' has shape [3], but the model expects [rows,4]");
  CHECK(refusal([&](Lookup &t) { t.inputs[0].shape = odd; }) ==
        "input 'x' has shape [2,5], but the model expects [rows,4]");
  CHECK(refusal([&](Lookup &t) { t.inputs[1].shape = odd; }) ==
        "input 'bias' has shape [2], but the model expects [rows], and input 'x' makes rows 3");
  CHECK(refusal([](Lookup &t) { t.pickedShape[0] = 1001; }) ==
        "input 'picks' has shape [1001], but the model expects [count] with count in 0..1000");
  CHECK(refusal([](Lookup &t) { t.tableShape[0] = 0; }) ==
        "an empty table has no rows to pick (input 'x' is [0,4], input 'bias' is [0], "
        "input 'picks' is [2])");
  CHECK(refusal([&](Lookup &t) { t.outputs[1].shape = odd; }) ==
        "output 'table' has shape [2,5], but the model expects [3,4]");
  CHECK(refusal([](Lookup &t) { t.inputs[1].shape = nullptr; }) == "input 'bias' has a null shape");
  CHECK(refusal([](Lookup &t) { t.inputs[1].data = nullptr; }) == "input 'bias' has null data");
  CHECK(refusal([](Lookup &t) { t.inputs[2].byte_offset = 4; }) ==
        "input 'picks' is not aligned to its 8-byte elements");
  CHECK_THAT(refusal([&](Lookup &t) { t.inputs[0].strides = transposed; }),
             ContainsSubstring("input 'x' is not contiguous"));
  CHECK(refusal([](Lookup &t) { t.inputs[0].device.device_type = kDLCUDA; }) ==
        "input 'x' is on a GPU, but the model uses only the CPU");
  CHECK(refusal([](Lookup &t) { t.outputs[1].data = t.x.data(); }) ==
        "output 'table' overlaps input 'x'");
  CHECK(refusal([](Lookup &t) { t.outputs[0].data = &t.table[4]; }) ==
        "output 'table' overlaps output 'picked'");
}

TEST_CASE("byte offsets, dense strides and neighbouring buffers are accepted") {
  Instance instance("lookup");
  Lookup tensors(1, {0});
  int64_t strides[] = {99, 1};
  tensors.inputs[0].strides = strides;
  std::vector<float> both(8);
  tensors.outputs[0].data = tensors.outputs[1].data = both.data();
  tensors.outputs[1].byte_offset = 16;
  REQUIRE(instance.run(tensors) == MODELC_OK);
  CHECK(both == std::vector<float>{1, 2, 3, 4, 1, 2, 3, 4});
}

TEST_CASE("null pointers and wrong counts are errors") {
  Instance instance("lookup");
  const ModelcApi &api = *instance.api;
  Lookup t(1, {0});
  const auto run = [&](ModelcContext *context, const DLTensor *inputs, size_t count) {
    return api.run(context, inputs, count, t.outputs.data(), 2, nullptr, nullptr);
  };
  CHECK(run(instance.context, t.inputs.data(), 3) == MODELC_OK);
  CHECK(run(instance.context, t.inputs.data(), 2) == MODELC_INVALID_ARGUMENT);
  CHECK(run(instance.context, nullptr, 3) == MODELC_INVALID_ARGUMENT);
  CHECK(run(nullptr, t.inputs.data(), 3) == MODELC_INVALID_ARGUMENT);
  CHECK(api.create_model(nullptr, nullptr, nullptr) == MODELC_INVALID_ARGUMENT);
  ModelcContext *context = instance.context;
  CHECK(api.create_context(nullptr, nullptr, &context, nullptr) == MODELC_INVALID_ARGUMENT);
  CHECK(context == nullptr);
}

TEST_CASE("a bad index fails its own run only") {
  Instance instance("lookup");
  CHECK(instance.run(Lookup(3, {3})) == MODELC_INDEX_OUT_OF_RANGE);
  CHECK(instance.message() == "'picks' holds an index outside 'table'");
  CHECK(instance.run(Lookup(3, {2})) == MODELC_OK);
}

TEST_CASE("structs from older and newer headers work") {
  Instance instance("lookup");
  const auto create = [&](size_t size, int64_t threads, int64_t futureOption) {
    const struct {
      ModelcContextOptions known;
      int64_t futureOption;
    } options = {{size, threads}, futureOption};
    ModelcContext *context = nullptr;
    const ModelcStatus status =
        instance.api->create_context(instance.model, &options.known, &context, nullptr);
    instance.api->release_context(context);
    return status;
  };
  CHECK(create(8, -1, 1) == MODELC_OK);
  CHECK(create(16, -1, 0) == MODELC_INVALID_ARGUMENT);
  CHECK(create(24, 1, 0) == MODELC_OK);
  CHECK(create(24, 1, 1) == MODELC_INVALID_ARGUMENT);
  CHECK(create(0, 1, 0) == MODELC_INVALID_ARGUMENT);

  ModelcPort older = {.size = offsetof(ModelcPort, rank), .rank = 77};
  REQUIRE(instance.api->describe_port(MODELC_INPUT, 0, &older, nullptr) == MODELC_OK);
  CHECK(older.name == std::string("x"));
  CHECK(older.rank == 77);
}

TEST_CASE("the caller may supply the workspace, at any alignment") {
  Instance instance("lookup", 2);
  Lookup tensors(100, {7});
  size_t bytes = 0;
  REQUIRE(instance.api->workspace_size(instance.context, tensors.inputs.data(), 3, kDLCPU, &bytes,
                                       nullptr) == MODELC_OK);
  constexpr char untouched = 0x55;
  const auto isUntouched = [](char byte) { return byte == untouched; };
  for (size_t offset = 0; offset < 256; offset += 17) {
    std::vector<char> memory(bytes + 512, untouched);
    char *start = memory.data() + offset;
    REQUIRE(instance.run(tensors, {.host_workspace = {start, bytes}}) == MODELC_OK);
    CHECK(tensors.isRight());
    CHECK_FALSE(std::all_of(start, start + bytes, isUntouched));
    CHECK(std::all_of(memory.data(), start, isUntouched));
    CHECK(std::all_of(start + bytes, start + bytes + 256, isUntouched));
    CHECK(instance.run(tensors, {.host_workspace = {start, bytes - 1}}) == MODELC_INVALID_ARGUMENT);
  }
  CHECK(instance.run(tensors, {.host_workspace = {tensors.x.data(), bytes}}) ==
        MODELC_INVALID_ARGUMENT);
  CHECK(instance.message() == "the host workspace overlaps input 'x'");
}

TEST_CASE("an observer sees each call's output and can stop the run") {
  struct Log {
    std::vector<float> firstValues;
    int64_t stopAt = -1;
  } log;
  const auto observe = [](void *data, const ModelcCall *call) -> int32_t {
    Log &log = *static_cast<Log *>(data);
    log.firstValues.push_back(*static_cast<float *>(call->outputs[0]));
    return call->index == log.stopAt;
  };
  Instance instance("lookup");
  const ModelcRunOptions options = {.observer = observe, .observer_data = &log};
  REQUIRE(instance.run(Lookup(3, {2}), options) == MODELC_OK);
  CHECK(log.firstValues == std::vector<float>{1, 21});
  log = {.stopAt = 0};
  CHECK(instance.run(Lookup(3, {2}), options) == MODELC_STOPPED);
  CHECK(log.firstValues == std::vector<float>{1});
}

TEST_CASE("contexts of one model run at once") {
  Instance instance("lookup");
  std::array<bool, 8> right = {};
  {
    std::array<std::jthread, right.size()> threads;
    for (int64_t i = 0; i < std::ssize(right); ++i)
      threads[i] = std::jthread([&, i] {
        ModelcContext *context = nullptr;
        instance.api->create_context(instance.model, nullptr, &context, nullptr);
        right[i] = true;
        for (int64_t round = 1; round <= 50; ++round) {
          Lookup t(100 * round + i, {i, round});
          instance.api->run(context, t.inputs.data(), 3, t.outputs.data(), 2, nullptr, nullptr);
          right[i] = right[i] && t.isRight();
        }
        instance.api->release_context(context);
      });
  }
  CHECK(std::ranges::count(right, false) == 0);
}

TEST_CASE("loading and unloading leaves the heap as it was") {
  const auto heapAfter = [](int rounds) {
    for (int i = 0; i < rounds; ++i)
      Instance("lookup", 2).run(Lookup(10, {1}));
    return static_cast<int64_t>(mallinfo2().uordblks);
  };
  const int64_t before = heapAfter(100);
  // The runtime's smallest allocation is 256 bytes; the slack is for malloc's own caches.
  CHECK(heapAfter(400) - before < 400 * 128);
}

#ifdef __x86_64__
TEST_CASE("a CPU that lacks an instruction set is refused") {
  // No CPU has both XOP and AVX-512.
  Library library("lookup_for_no_cpu");
  ModelcModel *model = nullptr;
  CHECK(library.api->create_model(nullptr, &model, &library.error) == MODELC_UNSUPPORTED_CPU);
  CHECK(model == nullptr);
  const std::string message = library.error.message;
  CHECK_THAT(message, ContainsSubstring("'imaginary'"));
  CHECK(message.contains("xop") != static_cast<bool>(__builtin_cpu_supports("xop")));
  CHECK(message.contains("avx512f") != static_cast<bool>(__builtin_cpu_supports("avx512f")));
  CHECK(message.contains("avx2") != static_cast<bool>(__builtin_cpu_supports("avx2")));
  CHECK(message.contains("fma,") != static_cast<bool>(__builtin_cpu_supports("fma")));
}
#endif
