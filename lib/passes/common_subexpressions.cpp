// Common subexpression elimination. It compares the nodes' bodies, not their operators and
// attributes, since a body is complete whatever its opset and whichever pass has changed it.
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "passes/forwarding.h"
#include "passes/passes.h"
#include "support/overloaded.h"

namespace modelc {
namespace {

struct HashAll {
  size_t operator()(const Exprs &expressions) const {
    size_t hash = 0;
    for (const Expr &e : expressions)
      hash = (hash * 31) + std::hash<Expr>()(e);
    return hash;
  }
};

/// All that defines a primitive; nothing for one that is never merged.
std::optional<Exprs> partsOf(const Node &primitive) {
  using Parts = std::optional<Exprs>;
  const auto ofProduct = [](const MatMul &matMul) -> Parts {
    return concat(matMul.axes, matMul.reduced, {matMul.lhs, matMul.rhs});
  };
  const Overloaded describe{[](const Map &map) -> Parts { return concat(map.axes, {map.value}); },
                            [](const Reduce &reduce) -> Parts {
                              Exprs parts = concat(reduce.axes, reduce.reduced, {reduce.isRunning});
                              for (const auto &[variable, initial, next] : reduce.accumulators)
                                parts.insert(parts.end(), {variable, initial, next});
                              return parts;
                            },
                            ofProduct,
                            [&](const Conv &conv) { return ofProduct(conv.asMatMul()); },
                            [&](const Concat &join) -> Parts {
                              Exprs parts{join.axis};
                              for (const Value &input : primitive.inputs)
                                parts.push_back(input(makeAxes("i", input.shape())));
                              return parts;
                            },
                            [](const auto &) { return Parts(); }};
  return std::visit(describe, primitive.operation);
}

class Merger {
public:
  Values findEquals(Node &node) {
    const std::optional<Exprs> signature = signatureOf(node);
    if (!signature)
      return {};
    const auto [first, isNew] = nodes.try_emplace(*signature, &node);
    if (isNew)
      return {};
    mergeOrigins(first->second->origins, node.origins);
    return first->second->outputs;
  }

private:
  /// The body, with its own values and its constants replaced by ones that all nodes share.
  std::optional<Exprs> signatureOf(const Node &node) {
    Exprs signature;
    Replacements own;
    const auto shared = [&](const Expr &e) {
      const Value &source = e.source();
      const Value same = source.constant()      ? firstLike(source)
                         : own.contains(source) ? own[source]
                                                : source;
      return load(same, indicesOf(e), predicateOf(e), 1);
    };
    std::unordered_map<Value, size_t> positions;
    for (const Node &primitive : *bodyOf(node)) {
      const std::optional<Exprs> parts = partsOf(primitive);
      if (!parts)
        return std::nullopt;
      signature.insert(signature.end(), {primitive.operation.index(), parts->size()});
      for (const Expr &part : *parts)
        signature.push_back(rewriteLoads(part, shared));
      for (const Value &output : primitive.outputs) {
        const size_t position = positions.size() + 1;
        positions[output] = position;
        const Exprs type = concat({position, std::to_underlying(output.dtype())}, output.shape());
        own[output] =
            placeholders.try_emplace(type, "own", output.dtype(), output.shape()).first->second;
      }
    }
    for (const Value &output : node.outputs)
      signature.emplace_back(output.defined() ? positions.at(output) : 0);
    return signature;
  }

  Value firstLike(const Value &constant) {
    const auto [known, isNew] = firstConstants.try_emplace(constant);
    if (isNew) {
      const Tensor &tensor = *constant.constant();
      const std::string_view bytes(reinterpret_cast<const char *>(tensor.heldBytes().data()),
                                   tensor.heldBytes().size());
      known->second =
          byContent.try_emplace({tensor.dtype(), tensor.extents(), bytes}, constant).first->second;
    }
    return known->second;
  }

  std::unordered_map<Exprs, Node *, HashAll> nodes;
  std::unordered_map<Exprs, Value, HashAll> placeholders;
  /// Ordered, so that telling two weights apart reads only their first bytes.
  std::map<std::tuple<DType, Extents, std::string_view>, Value> byContent;
  Replacements firstConstants;
};

} // namespace

bool removeCommonSubexpressions(Graph &graph) {
  Merger merger;
  return forwardResults(graph, [&](Node &node) { return merger.findEquals(node); });
}

} // namespace modelc
