#include "models/targets.h"
#include "plan/report/graph_text.h"

#include <nlohmann/json.hpp>

#include <set>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

namespace {

Model twoLayers() {
  return parseModel(R"(
    g (float[n,16] x, float[16,16] w) => (y) {
      [first] t = MatMul(x, w)  [second] y = Softmax(t) })",
                    {.dimensions = {{"n", {1, 8}}}});
}

Json only(const Json &object, const std::vector<std::string> &keys) {
  Json result;
  for (const std::string &key : keys)
    result[key] = object.at(key);
  return result;
}

} // namespace

TEST_CASE("the graph JSON describes ports, partitions, kernels, copies and memory") {
  const Json plan = planOf(twoLayers(), simulatedCuda().placing("second", "cpu"));
  CHECK(only(plan, {"format_version", "target", "dimensions", "inputs", "outputs", "partitions",
                    "copies"}) == Json::parse(R"({
    "format_version": 1,
    "target": "cuda",
    "dimensions": [{"name": "n", "min": 1, "max": 8}],
    "inputs": [{"name": "x", "dtype": "float32", "shape": ["n", 16], "device": "cuda"}],
    "outputs": [{"name": "y", "dtype": "float32", "shape": ["n", 16], "device": "cpu"}],
    "partitions": [
      {"id": 0, "backend": "cuda", "device": "cuda", "nodes": ["first"], "ops": ["MatMul"],
       "reason": ""},
      {"id": 1, "backend": "cpu", "device": "cpu", "nodes": ["second"], "ops": ["Softmax"],
       "reason": "placed by --place second=cpu"}],
    "copies": [{"tensor": "t", "from": "cuda", "to": "cpu", "bytes": "64*n", "before_partition": 1}]
  })"));
  CHECK(only(plan["kernels"].at(1), {"partition", "nodes", "ops", "inputs", "outputs"}) ==
        Json::parse(R"({"partition": 1, "nodes": ["second"], "ops": ["Softmax"],
                        "inputs": ["t"], "outputs": ["y"]})"));
  CHECK(
      only(plan["memory"], {"weights_bytes", "workspace_bytes", "lower_bound_bytes"}) ==
      Json::parse(R"json({"weights_bytes": 1024, "workspace_bytes": "64*n + 256*((n - 1)/4) + 256",
                        "lower_bound_bytes": "64*n + 256*((n - 1)/4) + 256"})json"));
  CHECK(only(plan["tensors"].back(), {"name", "dtype", "shape", "device", "offset"}) ==
        Json::parse(R"({"name": "y", "dtype": "float32", "shape": ["n", 16], "device": "cpu",
                        "offset": 0})"));
}

TEST_CASE("awkward names stay distinct, and reach neither the terminal nor the generated code") {
  const Model model = twoLayers();
  const std::string name = "*/ \"quoted\" \\\n\x1b[2J {} %s é";
  model.graph.inputs[0].rename(name);
  model.graph.nodes[0].outputs[0].rename(name);
  model.graph.outputs[0].rename("not UTF-8: \xff");

  const Json plan = planOf(model);
  CHECK(plan["inputs"][0]["name"] == name);
  std::set<std::string> names;
  for (const Json &tensor : plan["tensors"])
    CHECK(names.insert(tensor["name"]).second);
  CHECK_FALSE(describeGraphJson(plan.dump()).contains('\x1b'));
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 3}}});
}
