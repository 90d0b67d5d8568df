// The commands that show what the compiler does: opt, list, the dumps, and verify's diagnosis.
#include "driver/workplace.h"
#include "support/text.h"

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>
#include <onnx/defs/parser.h>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::EndsWith;
using Json = nlohmann::json;

namespace {

const std::string redundant = R"(g (float[2,3] x) => (float[2,3] y) {
  a = Identity(x)  b = Exp(x)  c = Exp(a)  y = Add(b, c) })";

std::string convolutions(std::string_view activation) {
  return fmt::format(
      R"(g (float[n,2,4,4] x, float[3,2,1,1] k, float[2,3,3,3] l) => (float[n,2,1,1] y) {{
    [first] a = Conv(x, k)  [rectify] b = Relu(a)  [second] c = Conv(b, l)  [bend] d = {}(c)
    [pool] y = MaxPool<kernel_shape=[2,2]>(d) }})",
      activation);
}

} // namespace

TEST_CASE_METHOD(Workplace, "opt runs just the passes it is given, in their order") {
  writeModel("m.onnx", redundant);
  const auto graphAfter = [&](const std::string &passes) {
    return succeed({"opt", "m.onnx", "--passes=" + passes});
  };
  CHECK_THAT(graphAfter(""), ContainsSubstring("Identity"));
  CHECK_THAT(graphAfter("common-subexpressions,drop-identities"), ContainsSubstring("Add(b, c)"));
  CHECK_THAT(graphAfter("drop-identities,common-subexpressions"), ContainsSubstring("Add(b, b)"));
  CHECK_THAT(succeed({"opt", "m.onnx"}), ContainsSubstring("Add(b, b)"));
  CHECK_THAT(graphAfter("fuse,drop-identities"), ContainsSubstring("kernel y = Exp+Exp+Add(x)"));
  checkFailure({"opt", "m.onnx", "--passes=fuse,polish"}, 2, "'polish' is not a pass");
  checkFailure({"opt", "m.onnx", "--print-after=polish"}, 2, "'polish' is not a pass");
}

TEST_CASE_METHOD(Workplace, "printed graphs and times go to stderr, and leave a dump whole") {
  writeModel("m.onnx", redundant);
  const ProcessResult result = modelc({"compile", "m.onnx", "--dry-run", "--dump-graph=json",
                                       "--print-after", "all", "--time-passes"});
  const Json statistics = Json::parse(outputOf(result))["statistics"];
  CHECK(statistics ==
        Json::parse(
            R"({"nodes_before": 4, "nodes_after": 2, "operators": {"cpu": {"Add": 1, "Exp": 2}},
                                      "flops": 12, "bytes_saved_by_fusion": 48})"));
  CHECK_THAT(result.errors, StartsWith("// after idioms\ngraph(x") &&
                                ContainsSubstring("// after fuse\n") &&
                                ContainsSubstring(" ms  partition\n") && EndsWith(" ms  total\n"));
}

TEST_CASE_METHOD(Workplace, "every pass, the schedule and the plan can be printed") {
  writeModel("m.onnx", redundant);
  Words names{"schedule", "plan"};
  for (const std::string &line : split(succeed({"list", "passes"}), '\n'))
    if (!line.empty())
      names.push_back(line.substr(0, line.find(' ')));
  REQUIRE(std::ranges::contains(names, "winograd"));
  const Words command = GENERATE(Words{"compile", "--dry-run"}, Words{"opt"},
                                 Words{"compile", "--dry-run", "--target=cuda"});
  for (const std::string &name : names) {
    Words arguments = command;
    arguments.insert(arguments.end(), {"m.onnx", "--print-after", name});
    CAPTURE(arguments);
    const ProcessResult result = modelc(arguments);
    CHECK(result.status == 0);
    CHECK_THAT(result.errors, StartsWith("// after " + name + "\n") && ContainsSubstring("  y"));
  }
}

TEST_CASE_METHOD(Workplace, "opt runs kernel passes, and says if one is for another target") {
  writeModel("m.onnx", R"(g (float[5,8] q, float[8,16] k, float[16,4] v) => (float[5,4] y) {
    s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v) })");
  CHECK_THAT(succeed({"opt", "m.onnx", "--passes=fuse"}), ContainsSubstring("kernel p = Softmax"));
  CHECK_THAT(succeed({"opt", "m.onnx", "--passes=attention"}),
             ContainsSubstring("kernel y = MatMul+Softmax+MatMul("));
  CHECK_THAT(succeed({"opt", "m.onnx", "--passes=attention", "--target=cuda", "--precision=fp16"}),
             ContainsSubstring("kernel y = MatMul+Softmax+MatMul("));
  CHECK_THAT(modelc({"opt", "m.onnx", "--passes=merge-products"}).errors,
             ContainsSubstring("'merge-products' does not run with --target=cpu"));
}

TEST_CASE_METHOD(Workplace, "a typical value is for a dynamic dimension, and within its range") {
  writeModel("m.onnx", "g (float[n] x) => (float[n] y) { y = Neg(x) }");
  succeed({"compile", "m.onnx", "--dry-run", "--typical", "n=7"});
  checkFailure({"compile", "m.onnx", "--typical", "m=7"}, 2, "m: the model has no such dimension");
  checkFailure({"compile", "m.onnx", "--typical", "n=many"}, 2, "'many' is not a whole number");
  checkFailure({"compile", "m.onnx", "--typical", "n=7", "--dim", "n=1..4"}, 2, "1..4");
}

TEST_CASE_METHOD(Workplace, "list names the passes and the back ends") {
  CHECK_THAT(succeed({"list", "passes"}), ContainsSubstring("\nfuse "));
  CHECK_THAT(succeed({"list", "backends"}), EndsWith("cuda\ncpu\n"));
  checkFailure({"list", "things"}, 2, "things");
}

TEST_CASE_METHOD(Workplace, "a library is dumped as it was when it was compiled") {
  const std::string flag = "--dump-graph=" + std::string(GENERATE("text", "json", "dot", "svg"));
  const std::string dump = succeed({"compile", digits, flag});
  CHECK_THAT(dump, ContainsSubstring("Conv"));
  CHECK(succeed({"inspect", "digits.so", flag}) == dump);
}

TEST_CASE_METHOD(Workplace, "names stay text in every file and dump") {
  const std::string name = "<script>\"*/ &lt;\n#error \\";
  onnx::ModelProto model;
  writeModel("m.onnx", "g (float[2] x) => (float[2] y) { t = Exp(x)  y = Softmax(t) }");
  REQUIRE(model.ParseFromString(readFile(folder / "m.onnx")));
  onnx::GraphProto &graph = *model.mutable_graph();
  graph.mutable_input(0)->set_name(name + "x");
  graph.mutable_node(0)->set_input(0, name + "x");
  graph.mutable_node(0)->set_output(0, name + "t");
  graph.mutable_node(1)->set_input(0, name + "t");
  for (onnx::NodeProto &node : *graph.mutable_node())
    node.set_name(name);
  writeFile(folder / "m.onnx", model.SerializeAsString());

  const std::string svg = succeed({"compile", "m.onnx", "--target=cuda", "--cuda-arch=sm_80",
                                   "--place", "op:Softmax=cpu", "--dump-graph=svg"});
  CHECK_THAT(svg, ContainsSubstring(R"(>&lt;script&gt;&quot;*/ &amp;lt;\n#error \</text>)") &&
                      !ContainsSubstring("<script"));
  CHECK_THAT(svg, ContainsSubstring(">copy cuda to cpu<") && ContainsSubstring("float32[2]<"));
  CHECK(Json::parse(readFile(folder / "m.graph.json"))["kernels"][0]["nodes"][0] == name);
  CHECK_THAT(readFile(folder / "m.cu"), !ContainsSubstring("script"));
  runHere({"cc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "m.h"});
  succeed({"verify", "m.so", "--model", "m.onnx", "--simulate"});
}

TEST_CASE_METHOD(Workplace, "SVG needs Graphviz, and says so before compiling") {
  const ProcessResult result =
      runProcess({"env", "PATH=/nowhere", MODELC_PROGRAM, "compile", digits, "--dump-graph=svg"},
                 folder.path());
  CHECK(result.status == 4);
  CHECK_THAT(result.errors, ContainsSubstring("Graphviz"));
  CHECK(contents().empty());
}

TEST_CASE_METHOD(Workplace, "verify names the first node that is off, through layouts and fusion") {
  const bool onGpu = GENERATE(false, true);
  writeModel("right.onnx", convolutions("Tanh"));
  writeModel("wrong.onnx", convolutions("Sigmoid"));
  succeed({"compile", "wrong.onnx", onGpu ? "--target=cuda" : "--target=cpu"});
  const ProcessResult result = modelc(
      {"verify", "wrong.so", "--model", "right.onnx", "--dim", "n=2", onGpu ? "--simulate" : "-q"});
  CHECK(result.status == 1);
  CHECK_THAT(result.output, ContainsSubstring("first difference: node 'bend' (Tanh), result 'd'") &&
                                EndsWith("does the work of 'second', 'bend'\n"));
}

TEST_CASE_METHOD(Workplace, "a model may be text, as editors save it") {
  writeFile(folder / "m.onnxtxt",
            "\xef\xbb\xbf# A comment.\r\ng (float[2] x) => (y) {\r\n y = Neg(x)\r\n}");
  CHECK_THAT(succeed({"opt", "m.onnxtxt"}), ContainsSubstring("Neg(x)"));
  writeFile(folder / "m.onnxtxt", "g (float[99999999999999999999] x) => (y) { y = Neg(x) }");
  checkFailure({"opt", "m.onnxtxt"}, 3, "m.onnxtxt");
}
