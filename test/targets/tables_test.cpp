// Strings, encoders and support vector machines, compiled for each target.
#include "models/targets.h"

#include <nlohmann/json.hpp>

namespace modelc::test {
namespace {

using Strings = std::vector<std::string>;

Model parseMlModel(const std::string &text) {
  return parseModel(R"(<ir_version: 10, opset_import: ["" : 20, "ai.onnx.ml" : 3]> )" + text);
}

TEST_CASE("a pipeline takes columns of text of any width, and gives text") {
  const Model model =
      parseMlModel(R"(g (string[n,1] city, string[n,1] plan) => (label, scores, both) {
      joined = Concat<axis = 1>(city, plan)
      hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["Oslo", "Zürich", ""]>(joined)
      features = Flatten(hot)
      label, raw = ai.onnx.ml.LinearClassifier<classlabels_strings = ["stays", "leaves"],
          coefficients = [1.0, -2.0, 0.5, -0.25, 4.0, -1.0], intercepts = [0.125], post_transform = "LOGISTIC">(features)
      scores = ai.onnx.ml.ZipMap<classlabels_strings = ["stays", "leaves"]>(raw)
      both = StringConcat(city, plan) })");
  const Strings pool{"Oslo", "Zürich", "", "Osl", "Zürich, but far longer than any vector is wide"};
  std::vector<Tensors> runs;
  for (const int64_t rows : {0, 1, 37}) {
    Strings cities, plans;
    for (int64_t row = 0; row < rows; ++row) {
      cities.push_back(pool[row % 5]);
      plans.push_back(pool[row % 3]);
    }
    runs.push_back({packStrings({rows, 1}, cities), packStrings({rows, 1}, plans)});
  }
  checkOnInputs(model, bothDevices(), runs);

  const nlohmann::json plan = planOf(model);
  CHECK(plan["inputs"][0]["is_string"] == true);
  CHECK(plan["outputs"][0]["is_string"] == true);
  CHECK(plan["outputs"][1]["labels"].get<Strings>() == Strings{"stays", "leaves"});
  CHECK(!plan["outputs"][1].contains("is_string"));
}

TEST_CASE("an unknown category fails a compiled run if the encoder says so") {
  const Model model = parseMlModel(R"(g (string[n] city) => (y) {
      y = ai.onnx.ml.OneHotEncoder<cats_strings = ["Oslo"], zeros = 0>(city) })");
  for (const TestTarget &target : bothDevices()) {
    const Executable executable(model, target);
    CHECK(elementsOf(executable.run({packStrings({1}, Strings{"Oslo"})})[0]) == std::vector{1.0});
    CHECK(errorOf(ErrorKind::Usage, [&] {
            executable.run({packStrings({2}, Strings{"Oslo", "Rome"})});
          }).contains("'city' holds an unknown category"));
    CHECK(errorOf(ErrorKind::Usage, [&] {
            executable.run({Tensor(DType::Float32, {2})});
          }).contains("input 'city' must be string[n], not float32[2]"));
  }
}

TEST_CASE("an SVM's probabilities converge for each row by itself") {
  checkAgainstInterpreter(parseMlModel(R"(g (float[n,2] x) => (y, z) {
      y, z = ai.onnx.ml.SVMClassifier<classlabels_ints = [4, 5, 6], vectors_per_class = [1, 2, 1],
          support_vectors = [1.0, 0.0, -1.0, 2.0, 0.0, 1.0, 2.0, 2.0], rho = [0.125, -0.25, 0.0],
          coefficients = [1.0, -0.5, -0.5, -1.0, 1.0, 0.75, 0.25, -1.0], kernel_params = [0.5, 0.0, 0.0],
          kernel_type = "RBF", prob_a = [-2.0, -1.0, -3.0], prob_b = [0.25, 0.0, -0.5]>(x) })"),
                          bothDevices(), {{{"n", 0}}, {{"n", 1}}, {{"n", 37}}});
}

} // namespace
} // namespace modelc::test
