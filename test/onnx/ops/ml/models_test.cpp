// Linear models and support vector machines. The expected values are ONNX Runtime's.
#include "onnx/checks.h"

#include <fmt/format.h>

namespace modelc {
namespace {

Tensor twoRows() { return floats({2, 2}, {1, 0, -1, 2}); }

std::string node(std::string_view outputs, std::string_view opType, std::string_view attributes) {
  return atMlOpset(1, fmt::format("g (float[n,k] x) => ({0}) {{ {0} = ml.{1}<{2}>(x) }}", outputs,
                                  opType, attributes));
}

TEST_CASE("each post-transform changes the scores as it is named") {
  const auto check = [](std::string_view transform, const std::vector<double> &expected) {
    checkOutputs(
        node("y", "LinearRegressor",
             fmt::format(R"(targets = 3, coefficients = [0.25, 0.0, 0.875], post_transform = "{}")",
                         transform)),
        {floats({1, 1}, {1})}, {floats({1, 3}, expected)});
  };
  check("NONE", {0.25, 0, 0.875});
  check("SOFTMAX", {0.274194, 0.213543, 0.512263});
  check("LOGISTIC", {0.562176, 0.5, 0.705785});
  check("SOFTMAX_ZERO", {0.348645, 0, 0.651355});
  check("PROBIT", {-0.674574, -inf, 1.150536});
}

TEST_CASE("the user is told of a post-transform that is not applied") {
  const Graph graph = importVerified(
      node("y", "LinearRegressor",
           R"(coefficients = [1.0, 2.0], intercepts = [0.5], post_transform = "LOGISTIC")"));
  checkOutputs(graph, {twoRows()}, {floats({2, 1}, {1.5, 3.5})});
  CHECK(graph.remarks.at(0).text.contains("post_transform is not applied"));
}

TEST_CASE("LinearClassifier takes the first best score, or the sign of its only one") {
  checkOutputs(
      node(
          "y, z", "LinearClassifier",
          R"(classlabels_strings = ["a", "b", "c"], coefficients = [1.0, 0.0, 1.0, 1.0, 0.0, 1.0], intercepts = [0.0, 0.0, 0.5])"),
      {twoRows()}, {strings({2}, {"a", "c"}), floats({2, 3}, {1, 1, 0.5, -1, 1, 2.5})});
  checkOutputs(node("y, z", "LinearClassifier",
                    "classlabels_ints = [5, 7], coefficients = [0.25, 0.0], intercepts = [0.0]"),
               {twoRows()}, {ints({2}, {7, 5}), floats({2, 2}, {0.75, 0.25, 1.25, -0.25})});
}

TEST_CASE("SVMRegressor has four kernels") {
  const auto check = [](std::string_view more, const std::vector<double> &expected) {
    checkOutputs(node("y", "SVMRegressor",
                      fmt::format("n_supports = 2, support_vectors = [1.0, 2.0, -1.0, 0.5], "
                                  "coefficients = [0.5, -2.0], "
                                  "rho = [0.25], kernel_params = [0.5, 1.0, 3.0], {}",
                                  more)),
                 {twoRows()}, {floats({2, 1}, expected)});
  };
  check(R"(kernel_type = "LINEAR")", {2.75, -2.25});
  check(R"(kernel_type = "POLY")", {1.6875, -7.9375});
  check(R"(kernel_type = "RBF")", {0.078802, -0.331637});
  check(R"(kernel_type = "SIGMOID")", {-0.22166, -1.184748});
  check("one_class = 1", {1, -1});
}

TEST_CASE("SVMClassifier gives each pair's decision, or LIBSVM's probabilities") {
  const std::string machine = R"(classlabels_ints = [4, 5, 6], vectors_per_class = [1, 2, 1],
      support_vectors = [1.0, 0.0, -1.0, 2.0, 0.0, 1.0, 2.0, 2.0], rho = [0.125, -0.25, 0.0],
      coefficients = [1.0, -0.5, -0.5, -1.0, 1.0, 0.75, 0.25, -1.0],
      kernel_params = [0.5, 0.0, 0.0], kernel_type = "RBF")";
  checkOutputs(node("y, z", "SVMClassifier", machine), {twoRows()},
               {ints({2}, {4, 5}),
                floats({2, 3}, {0.931902, 0.667915, 0.023622, -0.540624, -0.242793, 0.830861})});
  const Graph graph =
      importVerified(node("y, z", "SVMClassifier",
                          machine + ", prob_a = [-2.0, -1.0, -3.0], prob_b = [0.25, 0.0, -0.5]"));
  checkOutputs(graph, {twoRows()},
               {ints({2}, {4, 5}),
                floats({2, 3}, {0.600303, 0.178119, 0.221578, 0.159769, 0.767676, 0.072555})});
  checkOutputs(graph, {floats({0, 2}, {})}, {ints({0}, {}), floats({0, 3}, {})});
  checkRefused(node("y, z", "SVMClassifier", machine + ", prob_a = [1.0], prob_b = [1.0]"),
               {"'prob_a' has 1 entry, but needs 3"});
}

TEST_CASE("coefficients that do not suit the input are refused") {
  checkRefused(node("y", "LinearRegressor", "targets = 2, coefficients = [1.0, 2.0, 3.0]"),
               {"'coefficients' has 3 entries"});
  checkRunFails(node("y", "LinearRegressor", "coefficients = [1.0, 2.0, 3.0]"), {twoRows()},
                {"'x' must have 3 features"});
}

} // namespace
} // namespace modelc
