// Adds a remark to each node whose results differ from ONNX Runtime's. Each difference was found by
// running the node in ONNX Runtime 1.32.
#include "idioms/idioms.h"
#include "ir/expr/index.h"
#include "passes/passes.h"

#include <algorithm>
#include <cmath>

namespace modelc {
namespace {

using Difference = std::optional<std::string_view>;
using Ints = std::vector<int64_t>;

/// A float32 scale such as 0.6 misses a whole size by less than this.
constexpr double sizeTolerance = 1e-3;

template <class T> T attributeOf(const Node &node, std::string_view name, const T &fallback) {
  const Attributes &attributes = node.as<Composite>()->attributes;
  const auto found = attributes.find(name);
  return found == attributes.end() ? fallback : std::get<T>(found->second);
}

Value inputOf(const Node &node, size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : Value();
}

/// What a Resize does to one axis.
struct Stretch {
  Expr input, output;
  /// Nothing if it comes from the data, or the node has sizes instead.
  std::optional<double> scale;

  bool isSurelyWhole() const {
    if (!scale || !input.isConstant())
      return scale && std::floor(*scale) == *scale;
    return std::abs((*input.asInteger() * *scale) - *output.asInteger()) < sizeTolerance;
  }
  bool keepsSize() const { return input == output; }
  bool onlyShifts() const { return keepsSize() && scale && *scale != 1; }
};

std::vector<Stretch> stretchesOf(const Node &resize, const Value &scales) {
  const Value &x = resize.inputs[0], &y = resize.outputs[0];
  const Ints axes = attributeOf(resize, "axes", Ints{});
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < (axes.empty() ? x.rank() : axes.size()); ++i) {
    const size_t axis = axes.empty() ? i : (axes[i] + x.rank()) % x.rank();
    stretches.push_back({x.shape()[axis], y.shape()[axis]});
    if (scales.defined() && scales.constant())
      stretches.back().scale = scales.constant()->realAt(i);
  }
  return stretches;
}

Difference ofResize(const Node &node) {
  Value scales = inputOf(node, node.as<Composite>()->opset < 11 ? 1 : 2);
  if (scales.defined() && scales.size().is(0))
    scales = {};
  const std::vector<Stretch> stretches = stretchesOf(node, scales);
  const auto text = [&](std::string_view name, const std::string &fallback) {
    return attributeOf(node, name, fallback);
  };
  const std::string transform = text("coordinate_transformation_mode", "half_pixel");
  const bool isNearest = text("mode", "nearest") == "nearest";
  const bool mayRound = scales.defined() ? !std::ranges::all_of(stretches, &Stretch::isSurelyWhole)
                                         : text("keep_aspect_ratio_policy", "stretch") != "stretch";

  if (transform == "align_corners" && mayRound)
    return "follows ONNX's definition of align_corners, which uses the scaled size before it is "
           "rounded; ONNX Runtime and PyTorch use the rounded one. Plain 'sizes' make all agree";
  if (transform == "tf_crop_and_resize")
    return "follows ONNX's definition of tf_crop_and_resize; ONNX Runtime differs with 'nearest', "
           "where an axis keeps its size, and where a scaled size is not whole";
  if (transform == "half_pixel_symmetric" && isNearest && mayRound)
    return "may pick the other neighbour than ONNX Runtime where a position is a tie";
  if (std::ranges::any_of(stretches, &Stretch::onlyShifts) &&
      (std::ranges::all_of(stretches, &Stretch::keepsSize) ||
       attributeOf(node, "antialias", int64_t{0})))
    return "resamples an axis whose scale is too near 1 to change its size, as ONNX defines; ONNX "
           "Runtime copies it";
  return std::nullopt;
}

/// Where windows leave the end of an axis unread, ONNX Runtime moves them towards its middle.
Difference ofWindows(const Node &node) {
  const std::string padding = attributeOf<std::string>(node, "auto_pad", "");
  if (!padding.starts_with("SAME"))
    return std::nullopt;
  const Shape &input = node.inputs[0].shape(), &output = node.outputs[0].shape();
  const Ints ones(input.size() - 2, 1);
  const Ints strides = attributeOf(node, "strides", ones);
  const Ints dilations = attributeOf(node, "dilations", ones);
  const bool isConv = operationName(node) == "Conv";
  const int leastMoving = (padding == "SAME_UPPER" ? 2 : 3) + (isConv ? 1 : 0);
  for (size_t i = 0; i < ones.size(); ++i) {
    const Expr kernel =
        isConv ? node.inputs[1].shape()[i + 2] : attributeOf(node, "kernel_shape", ones)[i];
    const Expr span = (kernel - 1) * dilations[i] + 1;
    const Expr unread = input[i + 2].isConstant()
                            ? input[i + 2] - (output[i + 2] - 1) * strides[i] - span
                            : strides[i] - span;
    if (provably(unread >= leastMoving))
      return "has SAME padding with a stride beyond its kernel, and starts at the first element; "
             "ONNX Runtime may crop the image instead";
  }
  return std::nullopt;
}

Difference ofUnpool(const Node &node, const PooledImages &images) {
  const Shape &output = node.outputs[0].shape();
  const auto image = images.find(node.inputs[1]);
  if (image == images.end() && inputOf(node, 2).defined())
    return "has indices that come from no MaxPool, so they count through the image that its "
           "windows "
           "cover, as in ONNX's tests; ONNX Runtime counts through 'output_shape'";
  if (image != images.end() && !inputOf(node, 2).defined() && image->second != output)
    return "counts its indices through the input of their MaxPool; ONNX Runtime counts through the "
           "output, which may be smaller. Give it that input's shape as 'output_shape'";
  return std::nullopt;
}

bool isAlwaysTraining(const Node &dropout) {
  const Value mode = inputOf(dropout, 2);
  return mode.defined() && mode.constant() && mode.constant()->realAt(0) != 0;
}

Difference differenceOf(const Node &node, const PooledImages &images) {
  if (!node.as<Composite>() || node.outputs.empty() || !node.outputs[0].defined())
    return std::nullopt;
  const std::string_view name = operationName(node);
  if (name == "Resize")
    return ofResize(node);
  if (isOperator(node, "Conv") || name == "AveragePool")
    return ofWindows(node);
  if (name == "MaxUnpool")
    return ofUnpool(node, images);
  if (name == "Dropout" && isAlwaysTraining(node))
    return "is in training mode, and drops the same elements in every run of one seed; if that is "
           "not meant, export the model in evaluation mode";
  return std::nullopt;
}

} // namespace

bool noteDifferences(Graph &graph) {
  const PooledImages images = findPooledImages(graph);
  forEachNodeList(graph.nodes, [&](const std::vector<Node> &nodes) {
    for (const Node &node : nodes)
      if (const Difference difference = differenceOf(node, images))
        graph.remarks.push_back({mainOrigin(node), std::string(*difference)});
  });
  return false;
}

} // namespace modelc
