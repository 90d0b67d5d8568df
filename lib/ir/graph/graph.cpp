#include "ir/graph/graph.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/flat_hash.h"
#include "support/overloaded.h"

#include <algorithm>
#include <fnmatch.h>
#include <ranges>

namespace modelc {
namespace {

/// Works on a const or a mutable operation.
template <class AnyOperation, class Action>
void forEachExpression(AnyOperation &operation, const Action &action) {
  if (auto *map = std::get_if<Map>(&operation)) {
    action(map->value);
  } else if (auto *reduce = std::get_if<Reduce>(&operation)) {
    for (auto &accumulator : reduce->accumulators) {
      action(accumulator.initial);
      action(accumulator.next);
    }
  } else if (auto *matMul = std::get_if<MatMul>(&operation)) {
    action(matMul->lhs);
    action(matMul->rhs);
  } else if (auto *conv = std::get_if<Conv>(&operation)) {
    action(conv->image.value);
    action(conv->filter.value);
  } else if (auto *trees = std::get_if<TreeEnsemble>(&operation)) {
    action(trees->features.value);
  } else if (auto *scatter = std::get_if<Scatter>(&operation)) {
    std::ranges::for_each(scatter->indices, action);
    action(scatter->update);
  }
}

std::vector<Node> *mutableBodyOf(Node &node) {
  return const_cast<std::vector<Node> *>(bodyOf(node));
}

size_t countPrimitives(const std::vector<Node> &nodes) {
  size_t count = 0;
  for (const Node &node : nodes)
    count += node.as<Composite>() ? countPrimitives(*bodyOf(node)) : 1;
  return count;
}

void appendPrimitives(const std::vector<Node> &nodes, std::vector<Node> &primitives) {
  for (const Node &node : nodes) {
    if (const auto *composite = node.as<Composite>()) {
      const size_t first = primitives.size();
      appendPrimitives(composite->body, primitives);
      for (Node &inner : primitives | std::views::drop(first))
        mergeOrigins(inner.origins, node.origins);
    } else if (auto *loop = std::get_if<Loop>(&primitives.emplace_back(node).operation)) {
      loop->body = inlineComposites(loop->body);
    }
  }
}

/// Everything in a primitive or in a loop's header that may mention a symbol.
Exprs symbolicParts(const Node &node) {
  Exprs parts = expressionsOf(node.operation);
  for (const Values *values : {&node.inputs, &node.outputs})
    for (const Value &value : *values)
      std::ranges::copy_if(value.shape(), std::back_inserter(parts),
                           std::not_fn(&Expr::isConstant));
  const Overloaded extras{
      [](const Reduce &reduce) { return extentsOf(reduce.reduced); },
      [](const MatMul &matMul) { return extentsOf(matMul.reduced); },
      [](const Conv &conv) {
        return concat(extentsOf(conv.image.axes), extentsOf(conv.filter.axes));
      },
      [](const Scatter &scatter) { return extentsOf(concat(scatter.axes, scatter.ordered)); },
      [](const Requirement &requirement) { return Exprs{requirement.condition}; },
      [](const Loop &loop) {
        Exprs header{loop.tripCount, loop.keepGoing};
        for (const auto &[initial, current, next] : loop.symbols)
          header.insert(header.end(), {initial, next});
        return header;
      },
      [](const auto &) { return Exprs{}; }};
  return concat(std::move(parts), std::visit(extras, node.operation));
}

bool hasRequirement(const Node &node) {
  const std::vector<Node> *body = bodyOf(node);
  return body ? std::ranges::any_of(*body, hasRequirement) : node.as<Requirement>() != nullptr;
}

} // namespace

void mergeOrigins(Origins &origins, const Origins &more) {
  for (const Origin &origin : more) {
    const auto place = std::ranges::lower_bound(origins, origin.position, {}, &Origin::position);
    if (place == origins.end() || *place != origin)
      origins.insert(place, origin);
  }
}

Exprs Graph::symbols() const {
  Exprs extents;
  for (const Value &input : inputs)
    extents.insert(extents.end(), input.shape().begin(), input.shape().end());
  return collect(extents, Op::Symbol);
}

const std::vector<Node> *bodyOf(const Node &node) {
  if (const auto *composite = node.as<Composite>())
    return &composite->body;
  if (const auto *loop = node.as<Loop>())
    return &loop->body;
  return nullptr;
}

const Map *soleMapOf(const Node &node) {
  const auto *composite = node.as<Composite>();
  const bool isSole = composite && composite->body.size() == 1 && !node.outputs.empty() &&
                      composite->body[0].outputs == Values{node.outputs[0]};
  return isSole ? composite->body[0].as<Map>() : nullptr;
}

Exprs expressionsOf(const Operation &operation) {
  Exprs expressions;
  forEachExpression(operation, [&](const Expr &e) { expressions.push_back(e); });
  return expressions;
}

void changeExpressions(Operation &operation, const std::function<Expr(const Expr &)> &change) {
  forEachExpression(operation, [&](Expr &e) { e = change(e); });
}

Values valuesRead(const Node &node) {
  Values values;
  FlatSet<Value> known(node.outputs.begin(), node.outputs.end());
  const auto read = [&](const Value &value) {
    if (known.insert(value).second)
      values.push_back(value);
  };
  if (const std::vector<Node> *body = bodyOf(node)) {
    for (const Node &inner : *body) {
      std::ranges::for_each(valuesRead(inner), read);
      for (const Value &value : valuesDefined(inner))
        known.insert(value);
    }
  } else {
    std::ranges::for_each(node.inputs, read);
  }
  if (const auto *loop = node.as<Loop>())
    for (const Loop::State &state : loop->states)
      read(state.initial);
  if (!node.as<Composite>()) {
    Exprs measured = symbolicParts(node);
    std::erase_if(measured, [](const Expr &e) { return !e.isMeasured(); });
    for (const Expr &symbol : collect(measured, Op::Symbol))
      if (symbol.isMeasured())
        read(symbol.source());
  }
  return values;
}

Values valuesDefined(const Node &node) {
  Values values = node.outputs;
  std::erase(values, Value());
  if (const std::vector<Node> *body = bodyOf(node))
    for (const Node &inner : *body)
      std::ranges::copy_if(valuesDefined(inner), std::back_inserter(values), &Value::isToken);
  return values;
}

void replaceInputs(Node &node, const std::unordered_map<Value, Value> &replacements) {
  const auto replace = [&](Value &value) {
    const auto found = replacements.find(value);
    if (found != replacements.end())
      value = found->second;
    return found != replacements.end();
  };
  if (std::vector<Node> *body = mutableBodyOf(node))
    for (Node &inner : *body)
      replaceInputs(inner, replacements);
  if (auto *loop = std::get_if<Loop>(&node.operation))
    for (Loop::State &state : loop->states)
      replace(state.initial);
  if (std::ranges::count_if(node.inputs, replace) == 0)
    return;

  changeExpressions(node.operation, [&](const Expr &expression) {
    return rewriteLoads(expression, [&](const Expr &e) {
      Value source = e.source();
      return replace(source) ? load(source, indicesOf(e), predicateOf(e), e.lanes()) : e;
    });
  });
}

std::vector<Node> inlineComposites(const std::vector<Node> &nodes) {
  std::vector<Node> primitives;
  primitives.reserve(countPrimitives(nodes));
  appendPrimitives(nodes, primitives);
  return primitives;
}

bool removeUnusedNodes(std::vector<Node> &nodes, const Values &needed) {
  FlatSet<Value> live(needed.begin(), needed.end());
  std::vector<Node> kept;
  kept.reserve(nodes.size());
  bool changed = false;
  for (Node &node : nodes | std::views::reverse) {
    Values used = valuesDefined(node);
    std::erase_if(used, [&](const Value &output) { return !live.contains(output); });
    if (used.empty() && !hasRequirement(node)) {
      changed = true;
      continue;
    }
    if (auto *composite = std::get_if<Composite>(&node.operation)) {
      changed |= removeUnusedNodes(composite->body, used);
      std::ranges::replace_if(
          node.outputs, [&](const Value &v) { return !live.contains(v); }, Value());
    }
    for (const Value &value : valuesRead(node))
      live.insert(value);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  nodes = std::move(kept);
  return changed;
}

bool matchesAny(const std::string &pattern, const Origins &nodes) {
  constexpr std::string_view byOperator = "op:";
  return std::ranges::any_of(nodes, [&](const Origin &node) {
    if (pattern.starts_with(byOperator))
      return fnmatch(pattern.c_str() + byOperator.size(), node.opType.c_str(), 0) == 0;
    return pattern == node.name || fnmatch(pattern.c_str(), node.name.c_str(), 0) == 0;
  });
}

const Origin &mainOrigin(const Node &node) {
  const auto found = std::ranges::find_if(node.origins, [&](const Origin &origin) {
    return operationName(node).ends_with(origin.opType);
  });
  return found == node.origins.end() ? node.origins.front() : *found;
}

std::string_view operationName(const Node &node) {
  using Name = std::string_view;
  return std::visit(Overloaded{[](const Composite &composite) -> Name { return composite.opType; },
                               [](const Map &) -> Name { return "Map"; },
                               [](const Reduce &) -> Name { return "Reduce"; },
                               [](const MatMul &) -> Name { return "MatMul"; },
                               [](const Conv &) -> Name { return "Conv"; },
                               [](const TreeEnsemble &) -> Name { return "TreeEnsemble"; },
                               [](const Concat &) -> Name { return "Concat"; },
                               [](const Scatter &) -> Name { return "Scatter"; },
                               [](const Measure &) -> Name { return "Measure"; },
                               [](const Requirement &) -> Name { return "Require"; },
                               [](const Loop &) -> Name { return "Loop"; },
                               [](const Extern &) -> Name { return "Extern"; }},
                    node.operation);
}

std::string publicName(const Node &node) {
  const auto *composite = node.as<Composite>();
  return (composite && composite->sumsIntegers ? "Quantized" : "") +
         std::string(operationName(node));
}

bool isOperator(const Node &node, std::string_view opType) {
  const auto *composite = node.as<Composite>();
  return composite && composite->opType == opType && !composite->sumsIntegers;
}

} // namespace modelc
