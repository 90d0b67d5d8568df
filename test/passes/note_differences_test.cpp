#include "models/model.h"
#include "passes/passes.h"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

using namespace modelc;
using namespace modelc::test;

namespace {

/// The remarks on these nodes, one to a line.
std::string remarksOn(std::string_view nodes, std::string_view width = "6") {
  Graph graph = parseModel(fmt::format(R"(
    g (float[1,1,{0}] x, int64[1,1,{0}] i) => (y)
    <float[3] twice = {{1, 1, 2}}, float[3] half = {{1, 1, 0.5}}, float[3] odd = {{1, 1, 1.7}},
     float[3] near = {{1, 1, 1.1}}, int64[3] sizes = {{1, 1, 13}}, bool on = {{1}}> {{ {1} }})",
                                       width, nodes))
                    .graph;
  noteDifferences(graph);
  std::string lines;
  for (const Remark &remark : graph.remarks)
    lines += remark.text + "\n";
  return lines;
}

} // namespace

TEST_CASE("a Resize gets a remark only where ONNX Runtime may differ") {
  const auto aligned = [](std::string_view inputs) {
    return fmt::format(
        R"(y = Resize<mode="linear", coordinate_transformation_mode="align_corners">({}))", inputs);
  };
  CHECK(remarksOn(aligned("x, , odd")).contains("align_corners"));
  CHECK(remarksOn(aligned("x, , half"), "n").contains("align_corners"));
  CHECK(remarksOn("y = Resize(x, , near)").contains("copies"));

  CHECK(remarksOn(aligned("x, , half")).empty());
  CHECK(remarksOn(aligned("x, , twice"), "n").empty());
  CHECK(remarksOn(aligned("x, , , sizes")).empty());
  CHECK(remarksOn("y = Resize(x, , odd)").empty());
}

TEST_CASE("other nodes on which runtimes differ get a remark") {
  const auto pool = [](int stride) {
    return fmt::format(
        R"(y = AveragePool<kernel_shape=[1], strides=[{}], auto_pad="SAME_UPPER">(x))", stride);
  };
  CHECK(remarksOn(pool(3)).contains("SAME"));
  CHECK(remarksOn(pool(2)).empty());
  CHECK(remarksOn("y = MaxUnpool<kernel_shape=[2], strides=[2]>(x, i, sizes)")
            .contains("no MaxPool"));
  CHECK(remarksOn(R"(p, at = MaxPool<kernel_shape=[2], strides=[2]>(x)  s = Shape(x)
                     y = MaxUnpool<kernel_shape=[2], strides=[2]>(p, at, s))")
            .empty());
  CHECK(remarksOn("y = Dropout(x, , on)").contains("training mode"));
}
