#include "onnx/import/import.h"

#include "onnx/file/model_file.h"
#include "onnx/import/broadcast.h"
#include "onnx/import/composite.h"
#include "onnx/import/control/choices.h"
#include "onnx/import/graph_inputs.h"
#include "onnx/import/growth_budget.h"
#include "onnx/import/last_token.h"
#include "onnx/import/operators.h"
#include "onnx/import/schema.h"
#include "onnx/import/scope.h"
#include "onnx/import/states.h"
#include "onnx/import/survey.h"
#include "onnx/import/tied_weights.h"
#include "onnx/import/unknown_operands.h"
#include "onnx/import/zip_map.h"
#include "onnx/ops/standard/strings.h"
#include "support/overloaded.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace modelc {
namespace {

void checkSupport(const SourceModel &model, const CustomOperators &custom) {
  Unsupported unsupported = model.unsupported;
  for (const UnsupportedNode &node : findUnsupportedNodes(model, custom))
    unsupported.add("operator " + printable(node.opType),
                    fmt::format("node '{}'", printable(node.name)), node.reason);
  unsupported.report();
}

Error withInputTypes(Error error, const Values &inputs) {
  for (const Value &input : inputs)
    if (input.defined())
      error = error.withNote(fmt::format("'{}' is {}", printable(input.name()), typeName(input)));
  return error;
}

/// Throws `changed`, which is `original` with more context. An OperandMismatch stays one.
[[noreturn]] void rethrowAs(const Error &original, const Error &changed) {
  if (dynamic_cast<const OperandMismatch *>(&original))
    throw OperandMismatch(changed);
  throw Error(changed);
}

/// Runs an operator's own checks, and turns a failure into an OperandMismatch. A limit of modelc's,
/// recognized by "unsupported" or a note, stays a model error, so that it is reported when
/// compiling.
template <class Action> auto blamingOperands(const Action &action) {
  try {
    return action();
  } catch (const Error &error) {
    if (error.kind() == ErrorKind::Model && error.notes().empty() &&
        !std::string_view(error.what()).contains("unsupported"))
      throw OperandMismatch(error);
    throw;
  }
}

void attributeTo(const Origin &owner, std::vector<Node> &primitives) {
  for (Node &node : primitives) {
    node.origins = {owner};
    if (auto *loop = std::get_if<Loop>(&node.operation))
      attributeTo(owner, loop->body);
  }
}

/// Where imported nodes go.
struct Destination {
  std::vector<Node> &nodes;
  Section &section;
  /// While importing ONNX's definition of an operator: the model's node that it expands.
  std::optional<Origin> owner;
};

/// Nothing for a node that is blocked (see Scope::block).
using Results = std::optional<Operands>;

ImportedSection importSection(const Destination &outer, const Expr &iteration,
                              const Expr &condition,
                              const std::function<Operands(const Destination &)> &import) {
  Section section{.measured = outer.section.measured,
                  .iterations = concat(outer.section.iterations, {iteration}),
                  .facts = outer.section.facts,
                  .assumptions = outer.section.assumptions,
                  .sharedAxes = outer.section.sharedAxes};
  section.assumptions.add(condition);
  std::vector<Node> nodes;
  Operands results = import({nodes, section, outer.owner});
  return {std::move(section.requirements), std::move(nodes), std::move(section.remarks),
          std::move(results)};
}

/// The node as it is to be imported in this place. Nothing if that is as the file has it, since
/// the lists of a tree ensemble are too long to copy.
std::optional<SourceNode> adapted(const SourceNode &generic, const Scope &scope,
                                  const Destination &destination) {
  if (scope.isOfMainGraph() && !generic.attributes.contains("auto_pad"))
    return std::nullopt;
  SourceNode node = scope.specialize(generic);
  if (destination.owner) // The model's author has never seen the names in a definition.
    node.name = destination.owner->name;
  // Some exporters spell the default so, and no plug-in should have to know that.
  if (const auto padding = node.attributes.find("auto_pad"); padding != node.attributes.end())
    if (const auto *mode = std::get_if<std::string>(&padding->second); mode && mode->empty())
      node.attributes.erase(padding);
  return node;
}

class Importer {
public:
  Importer(const SourceModel &model, const CustomOperators &custom, Graph &graph,
           const Values &constants = {})
      : model(model), custom(custom), graph(graph), budget(model, constants) {}

  /// The nodes may rely on `foreseen`, which the graph then requires.
  void run(const GraphInputs &inputs, const StatePairs &states,
           const std::vector<Requirement> &foreseen) {
    if (model.graph.outputs.empty())
      throw modelError("the graph has no outputs");
    graph.name = model.info.graphName;
    graph.info = model.info;
    graph.inputs = inputs.fed;
    Scope scope;
    for (const Value &value : concat(inputs.fed, inputs.constants))
      scope.define(value.name(),
                   inputs.strings.contains(value.name()) ? StringTensor{value} : toOperand(value));
    graph.meanings.strings = inputs.strings;
    unfolded = transposesOfTiedWeights(model.graph, inputs.constants);
    Section section{.sharedAxes = inputs.sharedAxes};
    for (const Requirement &requirement : foreseen)
      section.facts.learn(requirement.condition);
    std::ranges::copy_if(inputs.fed, std::back_inserter(section.states),
                         [&](const Value &input) { return states.contains(input.name()); });
    try {
      importNodes(model.graph, model.graph.opsets, scope, {graph.nodes, section});
    } catch (const Error &error) {
      throw std::ranges::fold_left(inputs.notes, error, &Error::withNote);
    }
    unknownOperands.report(graph.inputs);
    graph.sourceNodeCount = nodeCount;

    for (const std::string &name : model.graph.outputs)
      addOutput(name, outputTensor(name, scope, {graph.nodes, section}));
    graph.meanings.labels = labelsOfOutputs(model);
    graph.requirements = concat(std::move(section.requirements), foreseen);
    graph.remarks = std::move(section.remarks);
    removeUnusedNodes(graph.nodes, graph.outputs);
  }

  /// Imports the model's nodes at the end of the graph, with these as its inputs.
  Operands append(const Values &arguments) {
    Scope scope;
    for (const auto &[name, value] : std::views::zip(model.graph.inputs, arguments))
      if (value.defined())
        scope.define(name, value);
    Section section;
    importNodes(model.graph, model.graph.opsets, scope, {graph.nodes, section});
    unknownOperands.report(graph.inputs);
    graph.requirements = concat(std::move(graph.requirements), section.requirements);
    return scope.find(model.graph.outputs);
  }

private:
  void importNodes(const SourceGraph &source, const Opsets &opsets, Scope &scope,
                   const Destination &destination) {
    for (const SourceNode *generic : inExecutionOrder(source.nodes)) {
      const std::optional<SourceNode> copy = adapted(*generic, scope, destination);
      const SourceNode &node = copy ? *copy : *generic;
      try {
        const Results results =
            model.functions.contains(node.opType)
                ? call(model.functions.at(node.opType), node, scope, destination)
                : importOperator(node, opsets, scope, destination);
        if (results)
          scope.defineResults(node, *results);
        else
          scope.block(node.outputs);
      } catch (const Error &error) {
        rethrowAs(error, error.within(destination.owner
                                          ? fmt::format("the {} in its definition", node.opType)
                                          : describe(node)));
      }
    }
  }

  /// Imports a function's nodes in place of the call.
  Results call(const SourceGraph &function, const SourceNode &node, const Scope &caller,
               const Destination &destination) {
    Scope scope = caller.enter(function, node);
    importNodes(function, function.opsets, scope, destination);
    Strings wanted;
    for (const auto &[result, output] : std::views::zip(function.outputs, node.outputs))
      wanted.push_back(output.empty() ? "" : result);
    return scope.blocksAny(wanted) ? Results() : scope.find(wanted);
  }

  Operands importSubgraph(const SourceGraph &subgraph, const Opsets &opsets, Scope scope,
                          const Destination &destination) {
    importNodes(subgraph, opsets, scope, destination);
    if (scope.blocksAny(subgraph.outputs))
      unknownOperands.report(graph.inputs);
    return destination.section.assumptions.narrow(scope.find(subgraph.outputs));
  }

  EnclosingGraph enclosingGraphOf(const SourceNode &node, const Opsets &opsets, const Scope &scope,
                                  const Destination &outer) {
    const auto importInline = [&](const SourceGraph &subgraph, const Operands &arguments) {
      return importSubgraph(subgraph, opsets, scope.nest(subgraph, node, arguments), outer);
    };
    const auto asBlock = [&](const SourceGraph &subgraph, const Operands &arguments,
                             const Expr &iteration, const Expr &condition) {
      return importSection(outer, iteration, condition, [&](const Destination &inner) {
        return importSubgraph(subgraph, opsets, scope.nest(subgraph, node, arguments), inner);
      });
    };
    return {tracer, outer.section, outer.nodes, importInline, asBlock};
  }

  /// The node's operands, as its section sees them.
  Operands operandsOf(const SourceNode &node, const Scope &scope, const Destination &destination) {
    Operands operands = destination.section.assumptions.narrow(scope.find(node.inputs));
    if (scope.isOfMainGraph() && (readsOnlyShape(node) || onlyConverts(node)))
      return operands;
    SharedAxes &axes = destination.section.sharedAxes;
    for (Operand &operand : operands) {
      Value *tensor = std::get_if<Value>(&operand);
      if (tensor && axes.isUnread(*tensor))
        if (const Shape shape = axes.read(*tensor, destination.section.requirements);
            shape != tensor->shape())
          axes.setView(*tensor, addView(*tensor, shape, destination.nodes));
      if (tensor)
        *tensor = axes.viewOf(*tensor);
    }
    return operands;
  }

  /// A view of the input whose shape is equal, but written with other symbols.
  Value addView(const Value &input, const Shape &shape, std::vector<Node> &nodes) {
    const Origin origin = newOrigin(input.name(), "Identity");
    Builder builder(origin);
    const Value view = builder.reshape(input, shape);
    view.rename(input.name());
    if (view.constant()) // It has no elements.
      return view;
    nodes.push_back({Composite{"Identity", {}, builder.takeNodes(), 1}, {input}, {view}, {origin}});
    unknownOperands.trace(nodes.back());
    return view;
  }

  Results importOperator(const SourceNode &node, const Opsets &opsets, const Scope &scope,
                         const Destination &destination) {
    if (const auto reason = whyUnsupported(node.opType, opsets.of(node.domain));
        reason && !custom.contains(node.opType))
      throw modelError("unsupported: {}", *reason);
    nodeCount += destination.owner ? 0 : 1;
    // A node from ONNX's definition of an operator gets its own position too, since symbols are
    // named after positions.
    const Origin origin = destination.owner
                              ? newOrigin(destination.owner->name, destination.owner->opType)
                              : newOrigin(node.name, node.opType);
    const EnclosingGraph enclosing = enclosingGraphOf(node, opsets, scope, destination);
    OpContext op(origin, node, operandsOf(node, scope, destination), opsets, enclosing);
    if (!node.outputs.empty() && unfolded.contains(node.outputs[0]))
      op.forbidFolding();
    if (!checkKnownInputs(node, op, origin) || scope.blocksAny(node.reads))
      return std::nullopt;
    if (dependsOnChoice(op))
      return importAsBranch(op, origin, opsets, scope, destination);

    Results results;
    try {
      results = custom.contains(node.opType) ? buildCustom(node, op, origin)
                                             : buildBody(node, op, origin, scope);
    } catch (const Error &error) {
      rethrowAs(error, destination.owner ? error : withInputTypes(error, op.inputs()));
    }
    if (!results)
      return std::nullopt;
    Operands finished = finish(op, origin, node.attributes, *results, destination);
    if (SharedAxes &axes = destination.section.sharedAxes;
        onlyConverts(node) && axes.isUnread(op.input(0)))
      axes.passOn(op.input(0), tensorOf(finished[0]));
    return finished;
  }

  /// For a node that has to be imported for each alternative of an operand.
  Operands importAsBranch(OpContext &op, const Origin &origin, const Opsets &opsets,
                          const Scope &scope, const Destination &destination) {
    Operands results = importForEachAlternative(op, [&](const Expr &condition, auto prepare) {
      return importSection(destination, 0, condition, [&](const Destination &inner) {
        prepare(inner.section);
        const Results side = importOperator(op.source(), opsets, scope, inner);
        if (!side)
          unknownOperands.report(graph.inputs);
        return side.value();
      });
    });
    if (op.nodesSoFar().empty()) // Only one side remains, and it is already in place.
      return results;
    return finish(op, {origin.name, "If", origin.position}, {}, results, destination);
  }

  /// Puts what has been built for a node in its place.
  Operands finish(OpContext &op, const Origin &origin, const Attributes &attributes,
                  const Operands &results, const Destination &destination) {
    ImportedNode imported =
        blamingOperands([&] { return makeComposite(op, origin, attributes, results); });
    // Nodes from ONNX's definition of an operator are not counted: each definition is small, and a
    // model may use any number of them.
    if (!destination.owner)
      budget.spend(imported.results);
    if (imported.composite) {
      unknownOperands.trace(*imported.composite);
      tracer.trace(*imported.composite);
      destination.section.facts.learnFrom(*imported.composite);
      destination.nodes.push_back(std::move(*imported.composite));
    }
    return imported.results;
  }

  /// Checks a blocked node's other inputs too, so that one error can list all that are unknown.
  bool checkKnownInputs(const SourceNode &node, const OpContext &op, const Origin &origin) {
    const Operator *entry = findOperator(node.opType, op.opset());
    if (!entry)
      return true;
    bool allKnown = true;
    for (const size_t position : entry->knownInputs) {
      const Value input = op.input(position);
      if (input.defined() && !input.constant() && !knownElements(input)) {
        unknownOperands.add(origin, input);
        allKnown = false;
      }
    }
    return allKnown;
  }

  /// Runs the operator's importer or, lacking one, imports ONNX's definition of it.
  Results buildBody(const SourceNode &node, OpContext &op, const Origin &owner,
                    const Scope &scope) {
    const Schema schema = *findSchema(node.opType, op.opset());
    schema.check(node, withoutChoices(op.operands()));
    if (Results results = blamingOperands([&] { return importOnStrings(op); }))
      return results;
    const Overloaded listed{[](const Value &result) { return Operands{result}; },
                            [](const Values &results) { return toOperands(results); },
                            [](const Operands &results) { return results; }};
    if (const Operator *entry = findOperator(node.opType, op.opset())) {
      const auto build = [&] {
        return std::visit([&](auto import) { return listed(import(op)); }, entry->import);
      };
      // Errors in a subgraph have been classified already, node by node.
      return op.hasSubgraph() ? build() : blamingOperands(build);
    }

    std::vector<Node> primitives;
    Results results = call(schema.functionBody(node, op.inputs()), node, scope,
                           {primitives, op.enclosing().section, owner});
    primitives = inlineComposites(primitives);
    attributeTo(owner, primitives);
    for (Node &primitive : primitives)
      op.add(std::move(primitive));
    return results;
  }

  Results buildCustom(const SourceNode &node, OpContext &op, const Origin &origin) const {
    if (!node.subgraphs.empty() || std::ranges::any_of(op.operands(), isSequence))
      throw modelError("a custom operator cannot take a subgraph or a sequence");
    if (std::ranges::any_of(op.operands(), isStrings))
      throw modelError("a custom operator cannot take strings");
    Node primitive =
        custom.at(node.opType)({Composite{node.opType, node.attributes, {}, op.defaultOpset()},
                                op.inputs(),
                                Values(node.outputs.size()),
                                {origin}});
    Operands results = toOperands(primitive.outputs);
    op.add(std::move(primitive));
    return results;
  }

  /// Undefined if the output is not a tensor.
  Value outputTensor(const std::string &name, const Scope &scope, const Destination &destination) {
    const Operand operand = destination.section.assumptions.narrow(scope.find({name}))[0];
    if (const auto *strings = std::get_if<StringTensor>(&operand)) {
      graph.meanings.strings.insert(name);
      return strings->bytes;
    }
    if (!std::holds_alternative<Choice>(operand))
      return tensorOf(operand);
    const SourceNode node{fmt::format("Output_{}", graph.outputs.size()), "If", {name}, {name}};
    const Origin origin = newOrigin(node.name, node.opType);
    const EnclosingGraph enclosing = enclosingGraphOf(node, model.graph.opsets, scope, destination);
    OpContext op(origin, node, {operand}, model.graph.opsets, enclosing);
    const Value tensor = settleOutput(op, operand, model.graph, name);
    return tensorOf(finish(op, origin, {}, {tensor}, destination)[0]);
  }

  void addOutput(const std::string &name, Value value) {
    if (!value.defined())
      throw name.empty()
          ? modelError("an output of the graph has no name")
          : modelError("the output '{}' is not a tensor", printable(name))
                .withNote("sequences and optionals are only supported inside the graph");
    if (value.constant() || value.name() != name || std::ranges::contains(graph.inputs, value) ||
        std::ranges::contains(graph.outputs, value)) {
      const Origin origin = newOrigin(fmt::format("Output_{}", graph.outputs.size()), "Identity");
      value = graph.nodes.emplace_back(makeIdentity(value, origin)).outputs[0];
      value.rename(name);
    }
    graph.outputs.push_back(value);
  }

  Origin newOrigin(const std::string &name, const std::string &opType) {
    return {name, opType, graph.originCount++};
  }

  const SourceModel &model;
  const CustomOperators &custom;
  Graph &graph;
  GrowthBudget budget;
  ElementTracer tracer;
  UnknownOperands unknownOperands;
  std::unordered_set<std::string> unfolded;
  size_t nodeCount = 0;
};

Graph importSource(const SourceModel &model, ImportOptions options) {
  checkSupport(model, options.operators);
  const StatePairs states = pairStates(model, options);
  for (const auto &[input, output] : states)
    options.keptInputs.insert(input);
  const auto import = [&](const std::vector<Requirement> &foreseen = {}) {
    Graph graph;
    const GraphInputs inputs = resolveInputs(model, options);
    Importer(model, options.operators, graph, inputs.constants).run(inputs, states, foreseen);
    return graph;
  };
  Graph graph = import();
  if (const auto implied = impliedDimensions(graph, states); !implied.empty()) {
    for (const auto &[name, extent] : implied)
      options.dimensions[name] = {extent, extent};
    graph = import();
  }
  // Known from the start, these give a mask's sum the scores' own shape, so that attention fuses.
  if (const auto limits = limitsOnBroadcasts(graph.requirements); !limits.empty())
    graph = import(limits);
  addStates(graph, model.graph, states);
  for (const std::string &output : options.lastTokens)
    keepLastToken(graph, output);
  return graph;
}

} // namespace

Graph importModel(const Path &file, const ImportOptions &options) {
  const SourceModel model = readModel(file, options.onDataFile);
  try {
    return importSource(model, options);
  } catch (const Error &error) {
    throw error.within(file.string());
  }
}

Values appendNode(Graph &graph, const Node &node, const CustomOperators &operators) {
  const Composite &composite = *node.as<Composite>();
  SourceNode source{
      .name = node.origins[0].name, .opType = composite.opType, .attributes = composite.attributes};
  for (const Value &input : node.inputs)
    source.inputs.push_back(input.defined() ? fmt::format("input {}", source.inputs.size()) : "");
  while (source.outputs.size() < node.outputs.size())
    source.outputs.push_back(fmt::format("{}_output_{}", source.name, source.outputs.size()));
  source.reads = source.inputs;
  source.domain = domainOf(source.opType);
  Opsets opsets{{{"", composite.opset ? composite.opset : latestOpset}}};
  opsets.versions.try_emplace(source.domain, latestOpsetOf(source.domain));
  const SourceModel model{.graph = {source.inputs, source.outputs, {source}, opsets}};

  Values outputs;
  for (const Operand &result : Importer(model, operators, graph).append(node.inputs))
    if (!outputs.emplace_back(tensorOf(result)).defined())
      throw modelError("{}: an output is not a tensor", describe(source));
  return outputs;
}

Graph importModelText(std::string_view text, const ImportOptions &options) {
  return importSource(parseModelText(text), options);
}

} // namespace modelc
