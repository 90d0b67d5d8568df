#include "ir/graph/verifier.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/error.h"
#include "support/flat_hash.h"

#include <algorithm>

namespace modelc {
namespace {

class Verifier {
public:
  void check(const Graph &graph) {
    for (const Value &input : graph.inputs) {
      for (const Expr &extent : input.shape())
        expect(extent.isConstant() || extent.op() == Op::Symbol, input, "has a computed extent");
      define(input);
    }
    checkNodes(graph.nodes);

    FlatSet<Value> taken(graph.inputs.begin(), graph.inputs.end());
    for (const Value &output : graph.outputs) {
      expect(defined.contains(output), output, "is an output that no node defines");
      expect(taken.insert(output).second, output, "is an output twice, or an input too");
    }
  }

private:
  static void expect(bool holds, const Value &value, std::string_view problem) {
    if (!holds)
      throw internalError(fmt::format("invalid graph: '{}' {}", value.name(), problem));
  }

  void define(const Value &value) {
    expect(!value.constant(), value, "is a constant with a definition");
    expect(defined.insert(value).second, value, "is defined twice");
  }

  void use(const Value &value) const {
    expect(value.constant() || defined.contains(value), value, "is read before it is defined");
  }

  void checkNodes(const std::vector<Node> &nodes) {
    for (const Node &node : nodes) {
      invariant(!node.origins.empty(), "invalid graph: a node has no origin");
      if (const auto *composite = node.as<Composite>()) {
        checkNodes(composite->body);
        for (const Value &output : node.outputs)
          if (output.defined())
            expect(defined.contains(output), output, "is not defined by its composite's body");
      } else if (const auto *loop = node.as<Loop>()) {
        define(node.outputs.back());
        checkLoop(*loop);
      } else {
        checkPrimitive(node);
      }
    }
  }

  void checkLoop(const Loop &loop) {
    for (const Loop::State &state : loop.states) {
      use(state.initial);
      define(state.current);
    }
    checkNodes(loop.body);
    for (const Loop::State &state : loop.states) {
      use(state.next);
      expect(state.next.dtype() == state.current.dtype() &&
                 state.next.rank() == state.current.rank(),
             state.next, "changes a state's type");
    }
    for (const Loop::Stack &stack : loop.stacks) {
      use(stack.slice);
      define(stack.stacked);
    }
  }

  void checkPrimitive(const Node &node) {
    for (const Value &input : valuesRead(node))
      use(input);
    for (const Expr &load : collect(expressionsOf(node.operation), Op::Load)) {
      expect(std::ranges::contains(node.inputs, load.source()), load.source(),
             "is loaded but is not an input of the node");
      expect(indicesOf(load).size() == load.source().rank(), load.source(),
             "is loaded with the wrong number of indices");
    }
    if (const auto *map = node.as<Map>()) {
      const Value &result = node.outputs.front();
      expect(extentsOf(map->axes) == result.shape() && map->value.dtype() == result.dtype(), result,
             "does not have the type of its Map");
      for (const Expr &variable : collect({map->value}, Op::Variable))
        expect(std::ranges::contains(map->axes, variable), result, "uses a stray variable");
    }
    for (const Value &output : node.outputs)
      define(output);
  }

  FlatSet<Value> defined;
};

} // namespace

void verify(const Graph &graph) { Verifier().check(graph); }

} // namespace modelc
