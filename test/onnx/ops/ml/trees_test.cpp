// What the tree ensembles' attributes mean, and which are malformed. The values for two classes are
// ONNX Runtime's.
#include "onnx/checks.h"

#include <fmt/format.h>

#include <map>

namespace modelc {
namespace {

using Changes = std::map<std::string, std::string>;

/// An empty change removes the attribute.
std::string withAttributes(int opset, std::string_view start, Changes changes, Changes usual) {
  changes.merge(usual);
  std::string list;
  for (const auto &[name, value] : changes)
    if (!value.empty())
      list += fmt::format("{}{} = {}", list.empty() ? "" : ", ", name, value);
  return atMlOpset(opset, fmt::format("g {}<{}>(x) }}", start, list));
}

/// Tree 7 sends x <= 0.5 to its node 1, and the rest to its node 2.
Changes stump(Changes more) {
  more.merge(Changes{{"nodes_treeids", "[7, 7, 7]"},
                     {"nodes_nodeids", "[0, 1, 2]"},
                     {"nodes_modes", R"(["BRANCH_LEQ", "LEAF", "LEAF"])"},
                     {"nodes_featureids", "[0, 0, 0]"},
                     {"nodes_values", "[0.5, 0.0, 0.0]"},
                     {"nodes_truenodeids", "[1, 0, 0]"},
                     {"nodes_falsenodeids", "[2, 0, 0]"}});
  return more;
}

std::string regressor(const Changes &changes, std::string_view type = "float") {
  return withAttributes(3, fmt::format("({}[n,1] x) => (y) {{ y = ml.TreeEnsembleRegressor", type),
                        changes,
                        stump({{"n_targets", "1"},
                               {"target_treeids", "[7, 7]"},
                               {"target_nodeids", "[1, 2]"},
                               {"target_ids", "[0, 0]"},
                               {"target_weights", "[1.0, 2.0]"}}));
}

std::string classifier(const Changes &changes) {
  return withAttributes(3, "(float[n,1] x) => (y, z) { y, z = ml.TreeEnsembleClassifier", changes,
                        stump({{"classlabels_int64s", "[5, 7]"},
                               {"class_treeids", "[7, 7]"},
                               {"class_nodeids", "[1, 2]"},
                               {"class_ids", "[0, 0]"},
                               {"class_weights", "[0.25, 0.75]"}}));
}

/// Node 0 sends 1 and 3 to leaf 0, and the rest to node 1, which sends x > 2 to leaf 1.
std::string ensemble(const Changes &changes) {
  return withAttributes(5, "(float[n,1] x) => (y) { y = ml.TreeEnsemble", changes,
                        {{"tree_roots", "[0]"},
                         {"n_targets", "2"},
                         {"nodes_modes", "uint8[2] {6, 3}"},
                         {"nodes_featureids", "[0, 0]"},
                         {"nodes_splits", "float[2] {0, 2}"},
                         {"membership_values", "float[3] {3, 1, nan}"},
                         {"nodes_truenodeids", "[0, 1]"},
                         {"nodes_trueleafs", "[1, 1]"},
                         {"nodes_falsenodeids", "[1, 2]"},
                         {"nodes_falseleafs", "[0, 1]"},
                         {"leaf_targetids", "[0, 1, 1]"},
                         {"leaf_weights", "float[3] {10, 20, -30}"}});
}

Tensor column(const std::vector<double> &values) { return floats({std::ssize(values), 1}, values); }

TEST_CASE("each mode of branch compares as it is named, and NaN goes where it is sent") {
  const std::map<std::string, std::vector<double>> leaves{
      {"LEQ", {1, 1, 2, 2}}, {"LT", {1, 2, 2, 2}}, {"GTE", {2, 1, 1, 2}},
      {"GT", {2, 2, 1, 2}},  {"EQ", {2, 1, 2, 2}}, {"NEQ", {1, 2, 1, 1}}};
  for (const auto &[mode, expected] : leaves) {
    CAPTURE(mode);
    Changes changes{{"nodes_modes", fmt::format(R"(["BRANCH_{}", "LEAF", "LEAF"])", mode)}};
    checkOutputs(regressor(changes), {column({0, 0.5, 1, nan})}, {column(expected)});
    changes["nodes_missing_value_tracks_true"] = "[1, 0, 0]";
    checkOutputs(regressor(changes), {column({nan})}, {column({1})});
  }
}

TEST_CASE("thresholds in float64 are not rounded") {
  const Changes changes{{"nodes_values", ""}, {"nodes_values_as_tensor", "double[3] {0.1, 0, 0}"}};
  checkOutputs(regressor(changes, "double"),
               {Tensor::ofReals(DType::Float64, {2, 1}, {0.1, 0.1 + 1e-16})}, {column({1, 2})});
  // The float32 nearest to 0.1 is above it.
  checkOutputs(regressor(changes), {column({0.1})}, {column({2})});
}

TEST_CASE("nodes may be listed in any order") {
  checkOutputs(regressor({{"nodes_nodeids", "[2, 1, 9]"},
                          {"nodes_modes", R"(["LEAF", "LEAF", "BRANCH_LT"])"},
                          {"nodes_truenodeids", "[0, 0, 1]"},
                          {"nodes_falsenodeids", "[0, 0, 2]"}}),
               {column({-1, 1})}, {column({1, 2})});
}

TEST_CASE("a target without a vote is 0 before its base value, whatever the aggregate") {
  for (const std::string aggregate : {"SUM", "AVERAGE", "MIN", "MAX"})
    checkOutputs(regressor({{"n_targets", "3"},
                            {"target_ids", "[0, 1]"},
                            {"target_weights", "[-1.0, 2.0]"},
                            {"base_values", "[10.0, 20.0, 30.0]"},
                            {"aggregate_function", '"' + aggregate + '"'}}),
                 {column({0, 1})}, {floats({2, 3}, {9, 20, 30, 10, 22, 30})});
}

TEST_CASE("a leaf's repeated votes add up, unless there is a single target") {
  Changes changes{{"target_treeids", "[7, 7, 7]"},
                  {"target_nodeids", "[1, 2, 1]"},
                  {"target_ids", "[0, 0, 0]"},
                  {"target_weights", "[1.0, 2.0, 4.0]"}};
  checkOutputs(regressor(changes), {column({0, 1})}, {column({1, 2})});
  changes["n_targets"] = "2";
  checkOutputs(regressor(changes), {column({0, 1})}, {floats({2, 2}, {5, 0, 2, 0})});
}

TEST_CASE("TreeEnsemble tests sets, and its trees may share nodes") {
  const Tensor x = column({1, 2, 3, 4, nan});
  checkOutputs(ensemble({}), {x}, {floats({5, 2}, {10, 0, 0, -30, 10, 0, 0, 20, 0, -30})});
  checkOutputs(ensemble({{"tree_roots", "[0, 1]"},
                         {"aggregate_function", "0"},
                         {"nodes_missing_value_tracks_true", "[1, 1]"}}),
               {x}, {floats({5, 2}, {5, -15, 0, -30, 5, 10, 0, 20, 5, 10})});
}

TEST_CASE("two classes get their scores from one, as in ONNX Runtime") {
  const auto check = [](const Changes &changes, const std::vector<int64_t> &labels,
                        const std::vector<double> &scores) {
    checkOutputs(classifier(changes), {column({0, 1})},
                 {ints({2}, labels), floats({2, 2}, scores)});
  };
  const Changes::value_type margins{"class_weights", "[-0.25, 0.75]"};
  check({}, {5, 7}, {0.75, 0.25, 0.25, 0.75});
  check({{"class_weights", "[0.5, 0.50001]"}}, {5, 7}, {0.5, 0.5, 0.49999, 0.50001});
  check({{"post_transform", R"("SOFTMAX")"}}, {5, 7}, {0.75, 0.25, 0.25, 0.75});
  check({margins, {"base_values", "[0.5]"}}, {7, 7}, {-0.25, 0.25, -1.25, 1.25});
  check({margins, {"post_transform", R"("LOGISTIC")"}}, {5, 7},
        {0.562177, 0.437823, 0.320821, 0.679179});
  check({{"base_values", "[0.1, 0.2]"}}, {5, 7}, {0.35, 0, 0.85, 0});
  check({{"class_ids", "[1, 1]"}}, {5, 7}, {0, 0.25, 0, 0.75});
  check({{"class_treeids", "[7, 7, 7, 7]"},
         {"class_nodeids", "[1, 1, 2, 2]"},
         {"class_ids", "[0, 1, 0, 1]"},
         {"class_weights", "[0.75, -0.25, 0.9, 0.875]"}},
        {0, 1}, {0.75, -0.25, 0.9, 0.875});
}

TEST_CASE("a class without a vote cannot win") {
  checkOutputs(classifier({{"classlabels_int64s", ""},
                           {"classlabels_strings", R"(["a", "bb", "ccc"])"},
                           {"class_ids", "[2, 1]"},
                           {"class_weights", "[-1.0, -2.0]"}}),
               {column({0, 1})},
               {strings({2}, {"ccc", "bb"}), floats({2, 3}, {0, 0, -1, 0, -2, 0})});
}

TEST_CASE("a malformed tree is refused with its tree and node") {
  checkRefused(regressor({{"nodes_falsenodeids", "[0, 0, 0]"}}), {"tree 7, node 0", "cycle"});
  checkRefused(regressor({{"nodes_modes", R"(["BRANCH_LEQ", "LEAF", "BRANCH_LT"])"}}),
               {"tree 7, node 2 closes a cycle", "back to tree 7, node 0"});
  checkRefused(regressor({{"nodes_truenodeids", "[5, 0, 0]"}}), {"tree 7, node 0", "child 5"});
  checkRefused(regressor({{"nodes_values", "[0.5, 0.0]"}}),
               {"'nodes_values' has 2 entries", "tree 7, node 1"});
  checkRefused(regressor({{"target_weights", "[0.5]"}}),
               {"'target_weights' has 1 entry", "tree 7, node 1"});
  checkRefused(regressor({{"nodes_nodeids", "[0, 1, 1]"}}), {"tree 7, node 1 is listed twice"});
  checkRefused(regressor({{"nodes_featureids", "[1, 0, 0]"}}), {"tree 7, node 0 tests feature 1"});
  checkRefused(regressor({{"nodes_modes", R"(["LEQ", "LEAF", "LEAF"])"}}),
               {"tree 7, node 0", "'LEQ'"});
  checkRefused(regressor({{"target_nodeids", "[1, 3]"}}), {"tree 7, node 3", "does not exist"});
  checkRefused(
      regressor({{"nodes_values", ""}, {"nodes_values_as_tensor", R"(string[3] {"a", "b", "c"})"}}),
      {"must hold numbers"});
  checkRefused(classifier({{"class_ids", "[0, 2]"}}), {"tree 7, node 2 votes for number 2"});

  checkRefused(ensemble({{"nodes_falsenodeids", "[1, 0]"}, {"nodes_falseleafs", "[0, 0]"}}),
               {"tree 0, node 1 closes a cycle"});
  checkRefused(ensemble({{"nodes_truenodeids", "[0, 3]"}}), {"tree 0, node 1", "leaf 3"});
  checkRefused(ensemble({{"nodes_trueleafs", "[1]"}}),
               {"'nodes_trueleafs' has 1 entry", "tree 0, node 0"});
  checkRefused(ensemble({{"tree_roots", "[0, 2]"}}), {"tree 1", "node 2"});
  checkRefused(ensemble({{"nodes_modes", "uint8[2] {6, 6}"}}), {"tree 0, node 1 tests for a set"});
}

} // namespace
} // namespace modelc
