// `modelc bench` on compiled models, and the overview in a large model's drawing.
#include "driver/workplace.h"

#include <catch2/catch_approx.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

namespace {

class Bench : public Workplace {
public:
  Bench() {
    writeModel("m.onnx", R"(
      g (float[batch,n,n] x, float[batch,3] bias) => (y, z) {
        ["square \"it\""] t = MatMul(x, x)  [normalize] y = Softmax(t)  [negate] z = Neg(bias) })");
    succeed({"compile", "m.onnx", "--dim", "n=1..512"});
  }

  static Words with(Words options) {
    options.insert(options.begin(), {"bench", "m.so", "--seconds=0", "--threads=1"});
    return options;
  }
};

} // namespace

TEST_CASE_METHOD(Bench, "bench sizes the seeded inputs by --shape") {
  const auto dimensions = [&](const Words &options) {
    return Json::parse(succeed(with(options)))["dimensions"];
  };
  CHECK(dimensions({"--json", "--shape", "x=2x8x8"}) == Json{{"batch", 2}, {"n", 8}});
  CHECK(dimensions({"--json", "--shape", "x=?x8x?", "--dim", "batch=3"}) ==
        Json{{"batch", 3}, {"n", 8}});
  succeed({"verify", "m.so", "--model", "m.onnx", "--shape", "x=2x8x8"});

  checkFailure(with({"--shape", "x=2x8"}), 2, "--shape x=2x8: the input is float32[batch,n,n]");
  checkFailure(with({"--shape", "bias=2x4"}), 2, "the input is float32[batch,3]");
  checkFailure(with({"--shape", "x=2x8x9"}), 2, "'n' is already 8");
  checkFailure(with({"--shape", "x=2x8x8", "--shape", "bias=1x3"}), 2, "'batch' is already 2");
  checkFailure(with({"--shape", "x=1x600x600"}), 2, "compiled for 'n' in 1..512");
  checkFailure(with({"--shape", "x=1x-1x2"}), 2, "'-1' is not an extent");
  checkFailure(with({"--shape", "image=1"}), 2, "it has 'x', 'bias'");
  checkFailure(with({"--shape", "1x8x8"}), 2, "expected INPUT=");
}

TEST_CASE_METHOD(Bench, "a profile gives a product its share of the peak arithmetic") {
  const Json report = Json::parse(succeed(with({"--shape=x=1x256x256", "--profile", "--json"})));
  const double peak = report["peaks"]["cpu"]["gflops_per_s"]["fp32"];
  std::vector<std::string> rated;
  for (const Json &kernel : report["kernels"]) {
    if (kernel["share_of_peak_flops"].is_null())
      continue;
    rated.push_back(kernel["operator"]);
    CHECK(kernel["share_of_peak_flops"].get<double>() * peak ==
          Catch::Approx(kernel["gflops_per_s"].get<double>()));
  }
  CHECK(rated == Words{"MatMul"});

  CHECK_THAT(succeed(with({"--profile=op"})), ContainsSubstring("Softmax: normalize\n"));
  CHECK_THAT(succeed(with({"--profile=order"})), ContainsSubstring("(Neg): negate\n"));
  CHECK_THAT(succeed({"bench", "--profile", "m.so", "--seconds=0"}), ContainsSubstring("CPU peak"));
  CHECK_THAT(succeed(with({"--profile=false"})), StartsWith("median"));
  checkFailure(with({"--profile=node"}), 2, "--profile takes kernel, op or order, not 'node'");
}

TEST_CASE_METHOD(Bench, "a trace has the kernels one after another, within the run") {
  succeed(with({"--shape=x=1x64x64", "--trace", "trace.json"}));
  const Json trace = Json::parse(readFile(folder / "trace.json"));
  std::set<std::string> names;
  double end = 0, whole = 0;
  for (const Json &event : trace["traceEvents"]) {
    if (event["name"] == "run") {
      whole = event["dur"];
    } else if (event["ph"] == "X") {
      names.insert(event["name"]);
      CHECK(event["ts"] == end);
      end += event["dur"].get<double>();
    }
  }
  CHECK(names == std::set<std::string>{"square \"it\"", "normalize", "negate"});
  CHECK((end > 0 && end <= whole));
  checkFailure(with({"--trace", "missing/trace.json"}), 4, "missing/trace.json");
}

TEST_CASE_METHOD(Workplace, "the trace of a very long loop is cut short, with a warning") {
  writeModel("m.onnx", R"(
    g (float[1] x) => (y) <int64 count = {300000}> {
      y = Loop(count, "", x) <body = b (i, c, s) => (c, t) { t = Sin(s) }> })");
  succeed({"compile", "m.onnx"});
  CHECK_THAT(modelc({"bench", "m.so", "--seconds=0", "--trace=trace.json"}).errors,
             ContainsSubstring("warning: the trace has only the run's first 200000 kernel calls"));
  CHECK(std::ranges::count(readFile(folder / "trace.json"), '\n') == 200'006);
}

TEST_CASE_METHOD(Workplace, "the drawing of a large model starts with where the work is") {
  std::string nodes = R"(["<b>&lt;\\N"] t0 = MatMul(x, x))";
  for (int i = 0; i < 30; ++i)
    nodes += fmt::format(" t{} = Softmax<axis = {}>(t{})", i + 1, i % 2, i);
  writeModel("m.onnx", "g (float[n,n] x) => (y) {" + nodes + " y = Neg(t30) }");
  const std::string svg = succeed({"compile", "m.onnx", "--dry-run", "--typical=n=1000",
                                   "--target=cuda", "--place=op:Neg=cpu", "--dump-graph=svg"});
  const std::string overview = svg.substr(0, svg.find("class=\"cluster\""));
  for (const char *text :
       {">2 partitions, 1 copy between devices", ">at n=1000", ">0: cuda, 31 nodes", ">placed by ",
        "(MatMul)", R"(>&lt;b&gt;&amp;lt;\N)"})
    CHECK_THAT(overview, ContainsSubstring(text));
  CHECK_THAT(overview, ContainsSubstring(">a run: about 2.2 GFLOPs"));

  CHECK_THAT(succeed({"compile", digits, "--dry-run", "--dump-graph=svg"}),
             !ContainsSubstring("memory traffic"));
}
