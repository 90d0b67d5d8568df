#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "passes/passes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <expected>

namespace modelc {
namespace {

/// The most products of two centered bytes that an int32 can always add up.
constexpr int64_t deepestIntegerSum = INT32_MAX / (255 * 255);

/// The error is why a product stays in float.
template <class T> using Attempt = std::expected<T, std::string>;

/// A real number as `integer * scale`.
struct Scaled {
  Expr integer;
  Expr scale;
};

/// The same sums in integers, and what turns them into the real ones.
struct IntegerProduct {
  Operation sums;
  Map scale;
};

bool isQuantizedOperator(std::string_view opType) {
  return std::ranges::any_of(
      std::array{"Integer", "QLinear", "QGemm", "QAttention", "DynamicQuantize"},
      [&](const char *part) { return opType.contains(part); });
}

class IntegerProducts {
public:
  /// Returns whether a primitive among `nodes` was replaced.
  bool rewriteAll(std::vector<Node> &nodes) {
    bool replaced = false;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (auto *composite = std::get_if<Composite>(&nodes[i].operation)) {
        visitComposite(nodes[i], *composite);
      } else if (auto *loop = std::get_if<Loop>(&nodes[i].operation)) {
        rewriteAll(loop->body);
      } else if (std::optional<std::pair<Node, Node>> parts = split(nodes[i])) {
        nodes[i] = std::move(parts->first);
        nodes.insert(nodes.begin() + ++i, std::move(parts->second));
        replaced = changed = true;
      } else if (const auto *map = nodes[i].as<Map>(); map && map->value.op() == Op::Load) {
        transparent.emplace(nodes[i].outputs[0], std::pair(*map, nodes[i].origins));
      }
    }
    return replaced;
  }

  bool changed = false;
  bool sawQuantization = false;
  std::vector<Remark> remarks;

private:
  void visitComposite(Node &node, Composite &composite) {
    if (rewriteAll(composite.body)) {
      composite.sumsIntegers = true;
      for (const Node &inner : composite.body)
        mergeOrigins(node.origins, inner.origins);
      node.inputs = valuesRead(node);
    }
    const bool dequantizes = composite.opType == "DequantizeLinear" ||
                             composite.opType == "com.microsoft.DequantizeLinear";
    sawQuantization |= dequantizes || isQuantizedOperator(composite.opType);
    if (const Map *map = soleMapOf(node); map && (dequantizes || map->value.op() == Op::Load))
      transparent.emplace(node.outputs[0], std::pair(*map, node.origins));
  }

  std::optional<std::pair<Node, Node>> split(const Node &node) {
    if (!(node.as<MatMul>() || node.as<Conv>()) || !isFloat(node.outputs[0].dtype()))
      return std::nullopt;
    const Value &result = node.outputs[0];
    Origins origins = node.origins;
    const Attempt<IntegerProduct> found = node.as<Conv>() ? inIntegers(*node.as<Conv>(), origins)
                                                          : inIntegers(*node.as<MatMul>(), origins);
    if (!found) {
      remarks.push_back({node.origins[0], "stays in float: " + found.error()});
      return std::nullopt;
    }
    const Value sums(result.name() + ".sums", DType::Int32, result.shape());
    const auto &[axes, scale] = found->scale;
    const Map real{axes, cast(DType::Float32, sums(indicesAlong(axes))) * scale};
    return std::pair(Node{found->sums, loadedValues(expressionsOf(found->sums)), {sums}, origins},
                     Node{real, loadedValues({real.value}), {result}, origins});
  }

  Attempt<IntegerProduct> inIntegers(const MatMul &matMul, Origins &origins) const {
    const auto lhs = factor(matMul.lhs, matMul.reduced, "first", origins);
    const auto rhs = factor(matMul.rhs, matMul.reduced, "second", origins);
    if (const auto problem = whyNot(lhs, rhs, matMul.reduced))
      return std::unexpected(*problem);
    return IntegerProduct{MatMul{matMul.axes, matMul.reduced, lhs->integer, rhs->integer},
                          {matMul.axes, lhs->scale * rhs->scale}};
  }

  Attempt<IntegerProduct> inIntegers(Conv conv, Origins &origins) const {
    const auto allButFirst = [](const Map &map) {
      return Exprs(map.axes.begin() + 1, map.axes.end());
    };
    const auto image = factor(conv.image.value, allButFirst(conv.image), "first", origins);
    const auto filter = factor(conv.filter.value, allButFirst(conv.filter), "second", origins);
    if (const auto problem = whyNot(image, filter, allButFirst(conv.filter)))
      return std::unexpected(*problem);
    const Exprs axes = makeAxes("i", conv.shape);
    const Expr scale = substitute(image->scale, {conv.image.axes[0]}, {axes[0]}) *
                       substitute(filter->scale, {conv.filter.axes[0]}, {axes[1]});
    conv.image.value = image->integer;
    conv.filter.value = filter->integer;
    return IntegerProduct{conv, {axes, scale}};
  }

  static std::optional<std::string> whyNot(const Attempt<Scaled> &lhs, const Attempt<Scaled> &rhs,
                                           const Exprs &reduced) {
    if (!lhs || !rhs)
      return lhs ? rhs.error() : lhs.error();
    const Expr depth = pointCount(reduced);
    if (!provably(depth <= deepestIntegerSum))
      return fmt::format("a sum of {} products might overflow int32, which holds {}", depth,
                         deepestIntegerSum);
    return std::nullopt;
  }

  /// Looks through views for a DequantizeLinear whose scale can be taken out of the sum.
  Attempt<Scaled> factor(Expr operand, const Exprs &summed, std::string_view which,
                         Origins &origins) const {
    Expr isInside = true;
    while (operand.op() == Op::Load && transparent.contains(operand.source())) {
      isInside = isInside & predicateOf(operand);
      const auto &[map, from] = transparent.at(operand.source());
      mergeOrigins(origins, from);
      operand = map.at(indicesOf(operand));
    }
    const ProductOperand parts = analyzeOperand(operand);
    const Expr scale = parts.scales.empty() ? cast(DType::Float32, 1) : parts.scales.front();
    // Anything else in between, such as rounding to float16, would be lost.
    if (!parts.isCenteredByte() || scale.dtype() != DType::Float32 ||
        operand != cast(DType::Float32, parts.centered) * scale)
      return std::unexpected(
          fmt::format("its {} operand is not dequantized from 8-bit integers to float32", which));
    if (dependsOnAny(scale, summed))
      return std::unexpected(fmt::format("its {} operand's scale varies within a sum", which));
    return Scaled{guarded(isInside, parts.centered, 0), scale};
  }

  /// The views and dequantizations so far, by result.
  std::unordered_map<Value, std::pair<Map, Origins>> transparent;
};

} // namespace

bool formIntegerProducts(Graph &graph) {
  IntegerProducts pass;
  pass.rewriteAll(graph.nodes);
  if (pass.sawQuantization)
    graph.remarks = concat(std::move(graph.remarks), pass.remarks);
  if (pass.changed)
    removeDeadCode(graph);
  return pass.changed;
}

} // namespace modelc
