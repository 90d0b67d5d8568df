#include "ir/graph/printer.h"

#include "ir/expr/expr_printer.h"
#include "ir/expr/shape.h"
#include "support/overloaded.h"
#include "support/text.h"

#include <fmt/ranges.h>

namespace modelc {
namespace {

std::string listOf(const Values &values, bool withTypes) {
  std::vector<std::string> texts;
  for (const Value &value : values)
    texts.push_back(!value.defined() ? "_"
                    : withTypes ? fmt::format("{}: {}{}", printable(value.name()), value.dtype(),
                                              exactText(value.shape()))
                                : printable(value.name()));
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string describe(const Attribute &attribute) {
  return std::visit(Overloaded{[](const Tensor &tensor) {
                                 return fmt::format("{}{}", tensor.dtype(),
                                                    toString(tensor.extents()));
                               },
                               [](const auto &plain) { return fmt::format("{}", plain); }},
                    attribute);
}

std::string describe(const Node &node) {
  return std::visit(
      Overloaded{
          [&](const Composite &composite) {
            std::string text = fmt::format("({})", listOf(node.inputs, false));
            for (const auto &[name, attribute] : composite.attributes)
              text += printable(fmt::format(" {}={}", name, describe(attribute)));
            return text;
          },
          [](const Map &map) { return " " + toString(map.value); },
          [](const Reduce &reduce) {
            std::string text = (reduce.isRunning ? " running over " : " over ") +
                               exactText(extentsOf(reduce.reduced));
            for (const auto &[variable, initial, next] : reduce.accumulators)
              text += fmt::format(" ({} = {}, then {})", variable, initial, next);
            return text;
          },
          [](const MatMul &matMul) {
            return fmt::format(" over {} {} * {}", exactText(extentsOf(matMul.reduced)), matMul.lhs,
                               matMul.rhs);
          },
          [](const Conv &conv) {
            const MatMul terms = conv.asMatMul();
            return fmt::format(" {} * {}", terms.lhs, terms.rhs);
          },
          [](const TreeEnsemble &trees) {
            return fmt::format(" of {}, on {}", toString(*trees.forest), trees.features.value);
          },
          [&](const Concat &concat) {
            return fmt::format("({}) axis={}", listOf(node.inputs, false), concat.axis);
          },
          [&](const Scatter &scatter) {
            return fmt::format(" {}{} {}= {}", printable(node.inputs[0].name()),
                               exactText(scatter.indices),
                               scatter.combiner ? spelling(*scatter.combiner) : "", scatter.update);
          },
          [&](const Measure &measure) {
            return fmt::format(" {} from {}", exactText(measure.symbols),
                               listOf(node.inputs, false));
          },
          [&](const Extern &) { return fmt::format("({})", listOf(node.inputs, false)); },
          [](const Requirement &requirement) { return " " + toString(requirement.condition); },
          [](const Loop &loop) {
            std::string text =
                fmt::format(" {} < {}", loop.iteration.name(), exactText(loop.tripCount));
            if (!loop.keepGoing.is(1))
              text += fmt::format(" while {}", loop.keepGoing);
            for (const auto &[initial, current, next] : loop.symbols)
              text += fmt::format(" ({} = {}, then {})", current.name(), exactText(initial),
                                  exactText(next));
            for (const auto &[initial, current, next] : loop.states)
              text +=
                  fmt::format(" ({} = {}, then {})", current.name(), initial.name(), next.name());
            for (const auto &[slice, stacked] : loop.stacks)
              text += fmt::format(" ({} stacks {})", stacked.name(), slice.name());
            return text;
          }},
      node.operation);
}

void printNodes(std::string &text, const std::vector<Node> &nodes, int indent, bool bodies) {
  for (const Node &node : nodes) {
    text += fmt::format("{:{}}{} = {}{}\n", "", indent, listOf(node.outputs, true),
                        publicName(node), describe(node));
    if (const std::vector<Node> *body = bodyOf(node); body && bodies)
      printNodes(text, *body, indent + 2, bodies);
  }
}

} // namespace

std::string toString(const std::vector<Node> &nodes, bool bodies) {
  std::string text;
  printNodes(text, nodes, 2, bodies);
  return text;
}

std::string toString(const Graph &graph, bool bodies) {
  return toString(graph, toString(graph.nodes, bodies));
}

std::string toString(const Graph &graph, const std::string &nodes) {
  std::string text = fmt::format("graph({})\n", listOf(graph.inputs, true));
  for (const Requirement &requirement : graph.requirements)
    text += fmt::format("  require {}\n", requirement.condition);
  return text + nodes + fmt::format("  return {}\n", listOf(graph.outputs, false));
}

} // namespace modelc
