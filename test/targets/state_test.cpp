// A library with --state computes what feeding the outputs back would, on every device.
#include "interpreter/interpreter.h"
#include "models/targets.h"
#include "runner/compiled_model.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include <ranges>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

Model withStates(const std::string &text, ImportOptions options = {}) {
  options.states = {{"past*", "next*"}};
  return parseModel(R"(<ir_version: 12, opset_import: ["" : 24, "com.microsoft" : 1]>)" + text,
                    std::move(options));
}

/// Runs a library and the interpreter side by side.
class Conversation {
public:
  Conversation(const Model &model, const TestTarget &target)
      : model(model), executable(model, target),
        library(executable.library(), {.threads = 2, .simulated = executable.library().usesGpu()}) {
  }

  /// Seeded inputs, with these in place of some.
  Tensors inputsFor(const DimensionValues &sizes,
                    const std::map<std::string, Tensor> &given) const {
    const Values ports = inputPorts(model.graph);
    Tensors inputs = seededInputs({.graph = {.inputs = ports}}, sizes);
    for (const auto &[port, input] : std::views::zip(ports, inputs))
      input = given.contains(port.name()) ? given.at(port.name()) : input;
    return inputs;
  }

  /// Checks the outputs and the states after one more run.
  void step(const DimensionValues &sizes, const std::map<std::string, Tensor> &given = {}) {
    const Tensors inputs = inputsFor(sizes, given);
    Graph plain = model.graph;
    plain.states.clear();
    Tensors all = inputs;
    for (const auto &[state, port] : std::views::zip(model.graph.states, ports())) {
      Extents extents;
      for (const Expr &extent : state.initialShape)
        extents.push_back(extent.isConstant() ? *extent.asInteger() : sizes.at(extent.name()));
      all.insert(all.begin() + state.input,
                 isFresh ? Tensor(port.dtype, extents) : library.state(port));
    }
    const Tensors expected = interpret(plain, all);
    Tensors actual = library.run(inputs);
    isFresh = false;
    for (const auto &[state, value] : std::views::zip(model.graph.states, states()))
      actual.insert(actual.begin() + state.output, value);
    for (const auto &[output, got, wanted] : std::views::zip(plain.outputs, actual, expected)) {
      const Comparison result = compare(got, wanted);
      INFO(output.name() << ": " << result.summary);
      CHECK(result.matches);
    }
  }

  /// Checks that a run fails, and leaves the states as they were.
  void fail(const DimensionValues &sizes, const std::map<std::string, Tensor> &given,
            const std::string &phrase) {
    const Tensors before = states();
    CHECK_THAT(errorOf(ErrorKind::Usage, [&] { library.run(inputsFor(sizes, given)); }),
               ContainsSubstring(phrase));
    CHECK(haveSameBits(states(), before));
  }

  /// The same for a run that is stopped after each kernel in turn.
  void interrupt(const DimensionValues &sizes, const std::map<std::string, Tensor> &given) {
    const Tensors before = states();
    const auto last = std::ssize(nlohmann::json::parse(library.graphJson())["kernels"]) - 1;
    for (int64_t stop = 0; stop <= last; ++stop) {
      const auto observer = [&](const ModelcCall &call) {
        if (call.index >= stop)
          throw usageError("stop");
      };
      CHECK(errorOf(ErrorKind::Usage, [&] { library.run(inputsFor(sizes, given), observer); }) ==
            "stop");
      CHECK(haveSameBits(states(), before));
    }
  }

  void reset() {
    library.resetState();
    isFresh = true;
  }

  const std::vector<PortInfo> &ports() const { return executable.library().states(); }

  Tensors states() {
    Tensors values;
    for (const PortInfo &port : ports())
      values.push_back(library.state(port));
    return values;
  }

  const Model &model;
  Executable executable;
  CompiledModel library;
  bool isFresh = true;
};

Tensor integers(const Extents &extents, const std::vector<int64_t> &values) {
  return Tensor::ofIntegers(DType::Int64, extents, values);
}

/// A mask in which each sample has this many tokens.
std::map<std::string, Tensor> maskOf(int64_t total, const std::vector<int64_t> &lengths) {
  std::vector<int64_t> mask;
  for (const int64_t length : lengths)
    for (int64_t i = 0; i < total; ++i)
      mask.push_back(i < length ? 1 : 0);
  return {{"mask", integers({std::ssize(lengths), total}, mask)}};
}

/// One layer as onnxruntime-genai's builder writes it.
Model builderLayer(const ImportOptions &options = {}, std::string_view attributes = "") {
  return withStates(fmt::format(R"(
    g (int64[b,n] ids, int64[b,total] mask, float[b,2,p,size] past_k, float[b,2,p,size] past_v,
       float[2,160] w_words, float[512,8] w_cos, float[512,8] w_sin)
        => (y, float[b,2,total,size] next_k, float[b,2,total,size] next_v)
        <int64[1] axis = {{1}}, int64 one = {{1}}> {{
      x = Gather(w_words, ids)
      lengths = ReduceSum<keepdims = 0>(mask, axis)
      ends = Sub(lengths, one)
      last = Cast<to = 6>(ends)
      shape = Shape(mask)
      length = Gather(shape, one)
      all = Cast<to = 6>(length)
      y, next_k, next_v = com.microsoft.GroupQueryAttention<num_heads = 6, kv_num_heads = 2,
          do_rotary = 1{}>(x, "", "", past_k, past_v, last, all, w_cos, w_sin) }})",
                                attributes),
                    options);
}

/// One layer as Optimum spells it out.
Model spelledOutLayer(const ImportOptions &options = {}) {
  return withStates(R"(
    g (float[b,6,n,16] q, float[b,2,n,16] k, float[b,2,n,16] v, float[b,1,n,total] mask,
       float[b,2,p,16] past_k, float[b,2,p,16] past_v)
        => (y, float[b,2,total,16] next_k, float[b,2,total,16] next_v)
        <int64[1] two = {2}, int64[5] repeats = {1,1,3,1,1}, int64[4] heads = {0,6,-1,16},
         float half = {0.5}> {
      next_k = Concat<axis = 2>(past_k, k)
      next_v = Concat<axis = 2>(past_v, v)
      k1 = Unsqueeze(next_k, two)  k2 = Expand(k1, repeats)  k3 = Reshape(k2, heads)
      v1 = Unsqueeze(next_v, two)  v2 = Expand(v1, repeats)  v3 = Reshape(v2, heads)
      k4 = Transpose<perm = [0,1,3,2]>(k3)
      k5 = Mul(k4, half)
      products = MatMul(q, k5)
      scores = Add(products, mask)
      shares = Softmax(scores)
      y = MatMul(shares, v3) })",
                    options);
}

Model staticCache() {
  return withStates(R"(
    g (float[2,2,n,8] x, int64[2] at, float[2,2,12,8] past) => (y, next) {
      next = TensorScatter(past, x, at)
      y = ReduceSum(next) })");
}

std::vector<bool> areInPlace(const Model &model, const TestTarget &target) {
  const nlohmann::json plan = planOf(model, target);
  std::vector<bool> flags;
  for (const nlohmann::json &state : plan["states"])
    flags.push_back(state["in_place"]);
  return flags;
}

} // namespace

TEST_CASE("GroupQueryAttention's cache grows in place, also in a padded batch") {
  const std::string attributes = GENERATE("", ", local_window_size = 5, sliding_window_cache = 1");
  const Model model = builderLayer({}, attributes);
  for (const TestTarget &target : {nativeCpu(), nativeCpu().withoutFusion(), simulatedCuda()}) {
    INFO(target.name << attributes);
    CHECK(areInPlace(model, target) == std::vector{true, true});
    Conversation chat(model, target);
    chat.step({{"b", 2}, {"n", 9}, {"total", 9}}, maskOf(9, {9, 4}));
    chat.step({{"b", 2}, {"n", 1}, {"total", 10}}, maskOf(10, {10, 5}));
    // Past the room that a state starts with.
    chat.step({{"b", 2}, {"n", 250}, {"total", 260}}, maskOf(260, {260, 255}));
    chat.step({{"b", 2}, {"n", 1}, {"total", 261}}, maskOf(261, {261, 256}));
    CHECK(chat.library.stateLength() == 261);
  }
}

TEST_CASE("on the GPU, each of 512 tokens replays one graph with hardly an update") {
  std::string ports, outputs, layers;
  for (int layer = 0; layer < 6; ++layer) {
    ports += fmt::format(", float[b,1,p,8] past_k{0}, float[b,1,p,8] past_v{0}, float[8,24] w{0}",
                         layer);
    outputs += fmt::format(", float[b,1,total,8] next_k{0}, float[b,1,total,8] next_v{0}", layer);
    layers += fmt::format(R"(
      h{0} = RMSNormalization(x{0}, w_norm)  qkv{0} = MatMul(h{0}, w{0})
      x{1}, next_k{0}, next_v{0} = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1,
          do_rotary = 1>(qkv{0}, "", "", past_k{0}, past_v{0}, last, all, w_cos, w_sin))",
                          layer, layer + 1);
  }
  const Model model = withStates(fmt::format(R"(
    g (float[b,n,8] x0, int64[b,total] mask, float[8] w_norm, float[600,4] w_cos, float[600,4] w_sin{})
        => (x6{}) <int64[1] axis = {{1}}, int64 one = {{1}}> {{
      lengths = ReduceSum<keepdims = 0>(mask, axis)  ends = Sub(lengths, one)  last = Cast<to = 6>(ends)
      shape = Shape(mask)  length = Gather(shape, one)  all = Cast<to = 6>(length) {} }})",
                                             ports, outputs, layers),
                                 {.dimensions = {{"p", {0, 600}}}});
  Conversation chat(model, simulatedCuda());
  chat.step({{"b", 1}, {"n", 5}, {"total", 5}}, maskOf(5, {5}));
  chat.step({{"b", 1}, {"n", 1}, {"total", 6}}, maskOf(6, {6}));
  const cuda::SimulatorStatistics before = chat.executable.gpu().statistics();
  for (int64_t total = 7; total < 7 + 512; ++total)
    chat.library.run(
        chat.inputsFor({{"b", 1}, {"n", 1}, {"total", total}}, maskOf(total, {total})));
  const cuda::SimulatorStatistics after = chat.executable.gpu().statistics();
  CHECK(after.launches == before.launches);
  CHECK(after.graphLaunches - before.graphLaunches == 512);
  CHECK(after.graphsInstantiated == before.graphsInstantiated);
  CHECK(after.synchronizations - before.synchronizations < 520);
  // The sizes, the lengths, and a product and an attention for each layer.
  CHECK(after.kernelsRun - before.kernelsRun == 512 * 14);
  CHECK(after.nodeUpdates - before.nodeUpdates <= 512 * 3);
  chat.step({{"b", 1}, {"n", 1}, {"total", 519}}, maskOf(519, {519}));
}

TEST_CASE("a run that fails or is stopped leaves the states as they were") {
  const Model model = builderLayer({.dimensions = {{"p", {0, 8}}}});
  for (const TestTarget &target : bothDevices()) {
    Conversation chat(model, target);
    chat.step({{"b", 2}, {"n", 5}, {"total", 5}}, maskOf(5, {5, 3}));
    const DimensionValues oneMore{{"b", 2}, {"n", 1}, {"total", 6}};
    chat.fail({{"b", 2}, {"n", 4}, {"total", 9}}, maskOf(9, {9, 7}), "past the bound of 8 on p");
    chat.fail({{"b", 2}, {"n", 1}, {"total", 5}}, maskOf(5, {5, 4}), "the state's length is 5");
    chat.fail({{"b", 1}, {"n", 1}, {"total", 6}}, maskOf(6, {6}), "state 'past_k' has shape");
    chat.fail(oneMore, maskOf(6, {6, 0}), "all zeros");
    auto badToken = maskOf(6, {2, 4});
    badToken.emplace("ids", integers({2, 1}, {0, 7}));
    chat.fail(oneMore, badToken, "'ids' is out of range");
    chat.interrupt(oneMore, maskOf(6, {6, 2}));
    chat.step({{"b", 2}, {"n", 3}, {"total", 8}}, maskOf(8, {8, 6}));
    chat.reset();
    chat.step({{"b", 1}, {"n", 2}, {"total", 2}}, maskOf(2, {2}));
  }
}

TEST_CASE("a spelled-out cache is appended to, and read where it lies") {
  const Model model = spelledOutLayer();
  const nlohmann::json plan = planOf(model);
  for (const nlohmann::json &kernel : plan["kernels"])
    if (std::ranges::contains(kernel["inputs"], "past_k"))
      CHECK_THAT(kernel["name"].get<std::string>(),
                 Catch::Matchers::Matches("(decoding|attention)_.*"));
  for (const TestTarget &target : bothDevices()) {
    CHECK(areInPlace(model, target) == std::vector{true, true});
    Conversation chat(model, target);
    chat.step({{"b", 2}, {"n", 20}, {"total", 20}});
    chat.step({{"b", 2}, {"n", 1}, {"total", 21}});
    chat.fail({{"b", 2}, {"n", 1}, {"total", 1}}, {}, "the mask does not fit the state");
  }
}

TEST_CASE("ONNX's Attention keeps its past in place") {
  const Model model = withStates(R"(
    g (float16[1,4,n,8] q, float16[1,2,n,8] k, float16[1,2,p,8] past_k, float16[1,2,p,8] past_v)
        => (y, next_k, next_v) {
      y, next_k, next_v = Attention<is_causal = 1>(q, k, k, "", past_k, past_v) })");
  for (const TestTarget &target : bothDevices()) {
    CHECK(areInPlace(model, target) == std::vector{true, true});
    Conversation chat(model, target);
    for (const int64_t tokens : {11, 1, 2})
      chat.step({{"n", tokens}});
  }
}

TEST_CASE("TensorScatter overwrites its cache in place, and a failed run undoes that") {
  const Model model = staticCache();
  for (const TestTarget &target : bothDevices()) {
    CHECK(areInPlace(model, target) == std::vector{true});
    Conversation chat(model, target);
    chat.step({{"n", 7}}, {{"at", integers({2}, {0, 2})}});
    chat.fail({{"n", 3}}, {{"at", integers({2}, {1, 10})}}, "'at' is out of range");
    chat.interrupt({{"n", 3}}, {{"at", integers({2}, {1, 4})}});
    chat.step({{"n", 1}}, {{"at", integers({2}, {7, 9})}});
    chat.reset();
    chat.step({{"n", 1}}, {{"at", integers({2}, {3, 3})}});
  }
}

TEST_CASE("a last token that the data leaves out fails the run") {
  const Model model = parseModel(R"(
    g (float[1,2,65536] x, int64[1] end) => (y) <int64[1] zero = {0}, int64[1] one = {1}> {
      part = Slice(x, zero, end, one)  y = Softmax(part) })",
                                 {.lastTokens = {"y"}});
  const Tensors inputs{Tensor(DType::Float32, {1, 2, 65536}), integers({1}, {0})};
  CHECK_THAT(errorOf(ErrorKind::Usage, [&] { Executable(model, nativeCpu()).run(inputs); }),
             ContainsSubstring("there is no token"));
}

TEST_CASE("a cache that does not grow needs a length") {
  const Model model = withStates(R"(
    g (float[2,3,8] x, int64[2] at, float[2,room,8] past) => (next) {
      next = TensorScatter(past, x, at) })");
  CHECK_THAT(errorOf(ErrorKind::Usage, [&] { planOf(model); }),
             ContainsSubstring("axis 1 does not grow"));
}

TEST_CASE("a state gets a second buffer where updating it in place would be wrong") {
  const std::string nodes =
      GENERATE("next = TensorScatter(past, x, at)  y = Add(next, past)",
               "half = TensorScatter(past, x, at)  next = Add(half, past)  y = Neg(half)",
               "half = TensorScatter(past, x, at)  next = TensorScatter(half, x)  y = Neg(half)");
  const Model model = withStates(fmt::format(
      "g (float[2,3,8] x, int64[2] at, float[2,5,8] past) => (y, next) {{ {} }}", nodes));
  for (const TestTarget &target : bothDevices()) {
    CHECK(areInPlace(model, target) == std::vector{false});
    Conversation chat(model, target);
    chat.step({}, {{"at", integers({2}, {0, 2})}});
    chat.interrupt({}, {{"at", integers({2}, {1, 1})}});
    chat.step({}, {{"at", integers({2}, {2, 1})}});
  }
}

TEST_CASE("a streaming LSTM keeps its state, which cannot be cut short") {
  const Model model = withStates(R"(
    g (float[n,b,3] x, float[1,?,4] past_h, float[1,?,?] past_c, float[b,p] past_all, float[b,1] more,
       float[1,16,3] w, float[1,16,4] w_r) => (y, next_h, next_c, next_all) {
      y, next_h, next_c = LSTM<hidden_size = 4>(x, w, w_r, "", "", past_h, past_c)
      next_all = Concat<axis = 1>(past_all, more) })");
  for (const TestTarget &target : bothDevices()) {
    Conversation chat(model, target);
    for (const int64_t frames : {3, 1, 2})
      chat.step({{"n", frames}, {"b", 2}});
    CHECK_THAT(errorOf(ErrorKind::Usage, [&] { chat.library.truncateState(1); }),
               ContainsSubstring("'past_h' is not just appended to"));
    CHECK(chat.library.stateLength() == 3);
  }
}

TEST_CASE("a sliding window neither counts the tokens nor can be cut short") {
  const Model model = withStates(R"(
    g (float[1,n] x, float[1,q] past_window, float[1,p] past_all) => (y, next_window, next_all)
        <int64[1] start = {-2}, int64[1] end = {9223372036854775807}, int64[1] one = {1}> {
      next_all = Concat<axis = 1>(past_all, x)
      y = Concat<axis = 1>(past_window, x)
      next_window = Slice(y, start, end, one) })");
  Conversation chat(model, nativeCpu());
  for (const int64_t tokens : {3, 1, 2})
    chat.step({{"n", tokens}});
  CHECK(chat.library.stateLength() == 6);
  CHECK_THAT(errorOf(ErrorKind::Usage, [&] { chat.library.truncateState(3); }),
             ContainsSubstring("'past_window' is not just appended to"));
}

TEST_CASE("states can be cut short, saved and restored, in place or not") {
  const Model model = spelledOutLayer();
  for (const TestTarget &target :
       {nativeCpu(), simulatedCuda(), simulatedCuda().placing("op:Concat", "cpu")}) {
    INFO(target.name);
    Conversation chat(model, target);
    chat.step({{"b", 2}, {"n", 4}, {"total", 4}});
    const Tensors prompt = chat.states();
    chat.step({{"b", 2}, {"n", 3}, {"total", 7}});
    CHECK_THAT(errorOf(ErrorKind::Usage, [&] { chat.library.truncateState(8); }),
               ContainsSubstring("7 positions cannot be cut to 8"));
    chat.library.truncateState(4);
    CHECK(haveSameBits(chat.states(), prompt));
    chat.step({{"b", 2}, {"n", 1}, {"total", 5}});

    chat.library.setState("past_k", prompt[0]);
    chat.fail({{"b", 2}, {"n", 1}, {"total", 5}}, {}, "state 'past_k' makes p 4");
    chat.library.setState("past_v", prompt[1]);
    CHECK(haveSameBits(chat.states(), prompt));
    chat.step({{"b", 2}, {"n", 2}, {"total", 6}});
    CHECK_THAT(
        errorOf(ErrorKind::Usage,
                [&] { chat.library.setState("past_k", Tensor(DType::Float32, {2, 3, 4, 16})); }),
        ContainsSubstring("[b,2,p,16]"));
    CHECK_THAT(errorOf(ErrorKind::Usage, [&] { chat.library.setState("past", prompt[0]); }),
               ContainsSubstring("no state 'past'"));
  }
}

TEST_CASE("states that were saved after a reset restore it") {
  const Model model = spelledOutLayer();
  Conversation chat(model, nativeCpu());
  const Tensors fresh = chat.states();
  chat.step({{"b", 2}, {"n", 4}, {"total", 4}});
  chat.library.setState("past_k", fresh[0]);
  chat.library.setState("past_v", fresh[1]);
  chat.isFresh = true;
  chat.step({{"b", 3}, {"n", 2}, {"total", 2}});
}

TEST_CASE("a state that another partition needs is copied, with a remark") {
  const TestTarget split = simulatedCuda().placing("op:Concat", "cpu");
  CHECK(areInPlace(spelledOutLayer(), split) == std::vector{false, false});
  CHECK_THAT(planOf(spelledOutLayer(), split)["remarks"].dump(),
             ContainsSubstring("copies a state in each run: another partition"));
}

TEST_CASE("a cache that runs only read is set once, and never copied") {
  const Model model = withStates(R"(
    g (float[1,2,1,8] q, float[1,2,frames,8] past) => (y, next) {
      next = Identity(past)  y = Attention(q, past, past) })");
  for (const TestTarget &target : bothDevices()) {
    CHECK(areInPlace(model, target) == std::vector{true});
    Conversation chat(model, target);
    chat.library.setState("past", seededInputs(model, {{"frames", 150}})[1]);
    chat.isFresh = false;
    chat.step({});
    chat.step({});
  }
}

TEST_CASE("a state whose size comes from the data can become empty") {
  const Model model = withStates(R"(
    g (float[n] x, float[m] past) => (y, float[m] next) <float zero = {0}, float one = {1}> {
      all = Concat<axis = 0>(past, x)  older = Sub(all, one)  lives = Greater(older, zero)
      next = Compress(older, lives)  y = ReduceSum(all) })");
  Conversation chat(model, nativeCpu());
  chat.library.run(Tensors{Tensor::ofReals(DType::Float32, {1}, {1.5})});
  CHECK(chat.states()[0].size() == 1);
  chat.library.run(Tensors{Tensor(DType::Float32, {1})});
  CHECK(chat.states()[0].size() == 0);
}

TEST_CASE("a merged decoder's placeholder leaves the encoder's cache as it is") {
  const Model model = withStates(R"(
    g (float[1,frames] encoded, float[1,1] x, bool[1] cached, float[1,p] past_own,
       float[1,kept] past_encoder) => (y, float[1,longer] next_own, float[1,kept] next_encoder) {
      y, next_own, next_encoder = If(cached) <
        then_branch = later () => (a, b, c) <float[1,0] c = {}> {
          a = ReduceSum(past_encoder)  b = Concat<axis = 1>(past_own, x) },
        else_branch = first () => (d, e, f) { f = Neg(encoded)  d = ReduceSum(f)  e = Identity(x) }> })");
  const auto flag = [](int64_t value) { return Tensor::ofIntegers(DType::Bool, {1}, {value}); };
  for (const TestTarget &target : bothDevices()) {
    Conversation chat(model, target);
    const Tensors first = chat.library.run(chat.inputsFor({{"frames", 5}}, {{"cached", flag(0)}}));
    for (const int64_t length : {2, 3}) {
      const Tensors later =
          chat.library.run(chat.inputsFor({{"frames", 5}}, {{"cached", flag(1)}}));
      CHECK(compare(later[0], first[0]).matches);
      CHECK(chat.library.stateLength() == length);
    }
  }
}
