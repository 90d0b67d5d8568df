#include "onnx/import/states.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "onnx/import/broadcast.h"
#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// What the pattern's `*` stands for in the name. Without one, "" if the two are equal.
std::optional<std::string> match(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos)
    return pattern == name ? std::optional("") : std::nullopt;
  const std::string_view head = pattern.substr(0, star), tail = pattern.substr(star + 1);
  if (name.size() < head.size() + tail.size() || !name.starts_with(head) || !name.ends_with(tail))
    return std::nullopt;
  return std::string(name.substr(head.size(), name.size() - head.size() - tail.size()));
}

StatePairs expand(const std::string &inputs, const std::string &outputs, const SourceModel &model) {
  const std::string option = fmt::format("--state {}={}", inputs, outputs);
  const auto stars = std::ranges::count(inputs, '*');
  if (stars > 1 || stars != std::ranges::count(outputs, '*'))
    throw usageError("{}: there must be one * on each side, or none", option);
  StatePairs pairs;
  std::optional<std::string> missing;
  for (const DeclaredInput &input : model.inputs) {
    const std::optional<std::string> part = match(inputs, input.name);
    if (!part)
      continue;
    const std::string output =
        stars ? std::string(outputs).replace(outputs.find('*'), 1, *part) : outputs;
    if (std::ranges::contains(model.graph.outputs, output))
      pairs.emplace(input.name, output);
    else if (!missing)
      missing = output;
  }
  if (!pairs.empty())
    return pairs;
  if (missing)
    throw usageError("{}: the model has no output '{}'", option, printable(*missing))
        .withNote(fmt::format("its outputs are {}", model.graph.outputs));
  throw usageError("{}: the model has no such input", option)
      .withNote(fmt::format("its inputs are {}",
                            model.inputs | std::views::transform(&DeclaredInput::name)));
}

size_t positionOf(const Values &values, const std::string &name) {
  return std::ranges::find(values, name, &Value::name) - values.begin();
}

const SourceNode *definerOf(const SourceGraph &graph, const std::string &name) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const SourceNode &node) {
    return std::ranges::contains(node.outputs, name);
  });
  return found == graph.nodes.end() ? nullptr : &*found;
}

bool isEmptyConstant(const SourceNode *node) {
  if (!node || node->opType != "Constant" || !node->attributes.contains("value"))
    return false;
  const auto *value = std::get_if<Tensor>(&node->attributes.at("value"));
  return value && value->size() == 0;
}

/// Whether the output comes from an If, one of whose branches gives an empty constant for it.
bool hasPlaceholder(const SourceGraph &graph, const std::string &output) {
  const SourceNode *choice = definerOf(graph, output);
  if (!choice || choice->opType != "If")
    return false;
  const size_t position = std::ranges::find(choice->outputs, output) - choice->outputs.begin();
  return std::ranges::any_of(choice->subgraphs | std::views::values, [&](const auto &branch) {
    return position < branch->outputs.size() &&
           isEmptyConstant(definerOf(*branch, branch->outputs[position]));
  });
}

/// What a state's dimensions can be read from when a run starts.
class KnownExtents {
public:
  KnownExtents(const Graph &graph, const StatePairs &pairs) {
    for (const Value &input : graph.inputs)
      if (!pairs.contains(input.name()))
        for (const Expr &symbol : collect(input.shape(), Op::Symbol))
          ofPorts.try_emplace(symbol.name(), symbol);
    if (pairs.empty())
      return;
    for (const Requirement &requirement : graph.requirements)
      learn(requirement.condition);
  }

  /// The dimension of this name that a port has.
  std::optional<Expr> ofPort(const std::string &name) const {
    const auto found = ofPorts.find(name);
    return found == ofPorts.end() ? std::nullopt : std::optional(found->second);
  }

  /// A constant or a port's dimension that `extent` must be equal to.
  std::optional<Expr> equalTo(const Expr &extent) const {
    if (const std::optional<Expr> known = directly(extent))
      return known;
    const auto found = implied.find(extent);
    return found == implied.end() ? std::nullopt : std::optional(found->second);
  }

private:
  std::optional<Expr> directly(const Expr &e) const {
    if (e.isConstant())
      return e;
    return e.op() == Op::Symbol && !e.isMeasured() ? ofPort(e.name()) : std::nullopt;
  }

  void learn(const Expr &condition) {
    if (condition.op() == Op::And)
      std::ranges::for_each(condition.operands(), std::bind_front(&KnownExtents::learn, this));
    if (condition.op() != Op::Equal)
      return;
    for (const int side : {0, 1})
      if (const std::optional<Expr> known = equalTo(condition.operand(side)))
        implied.emplace(condition.operand(1 - side), *known);
  }

  std::map<std::string, Expr> ofPorts;
  Substitution implied;
};

class StateBuilder {
public:
  StateBuilder(Graph &graph, const SourceGraph &source, const KnownExtents &known, State state)
      : graph(graph), source(source), known(known), state(std::move(state)),
        input(graph.inputs[this->state.input]), output(graph.outputs[this->state.output]) {}

  State build() && {
    if (input.dtype() != output.dtype() || input.rank() != output.rank())
      throw mismatch();
    for (size_t axis = 0; axis < input.rank(); ++axis)
      state.initialShape.push_back(grows(axis) ? addGrowingAxis(axis) : addFixedAxis(axis));
    state.hasPlaceholder = !state.growingAxis && hasPlaceholder(source, output.name());
    return std::move(state);
  }

private:
  std::string option() const {
    return printable(fmt::format("--state {}={}", input.name(), output.name()));
  }

  Error mismatch() const {
    return usageError("{}: the input is {}, but the output is {}", option(), typeName(input),
                      typeName(output));
  }

  std::string declaredName(size_t axis) const {
    const auto shape = source.outputShapes.find(output.name());
    const bool isDeclared = shape != source.outputShapes.end() && axis < shape->second.size();
    const auto *name = isDeclared ? std::get_if<std::string>(&shape->second[axis]) : nullptr;
    return name ? *name : "";
  }

  /// What the axis is broadcast against, such as the batch of an input that is added to the state.
  std::optional<Expr> stretchedTo(size_t axis) const {
    const Exprs parts = broadcastParts(output.shape()[axis]);
    if (std::ranges::contains(parts, input.shape()[axis]))
      for (const Expr &part : parts)
        if (std::optional<Expr> extent = known.equalTo(part))
          return extent;
    return std::nullopt;
  }

  bool grows(size_t axis) const {
    const Expr &before = input.shape()[axis], &after = output.shape()[axis];
    if (known.equalTo(before) || before == after || stretchedTo(axis))
      return false;
    // Where the data decides, there is only the file's word to go by.
    return after.isMeasured() ? declaredName(axis) != before.name()
                              : dependsOn(after, before) || !known.equalTo(after);
  }

  /// These come first, since they explain a mismatch better than the operators' own would.
  void require(const Expr &condition, const std::string &message) {
    if (!condition.is(1) && !condition.isMeasured() &&
        !std::ranges::contains(graph.requirements, condition, &Requirement::condition))
      graph.requirements.insert(graph.requirements.begin(), {condition, message});
  }

  Expr addGrowingAxis(size_t axis) {
    const Expr &before = input.shape()[axis], &after = output.shape()[axis];
    if (state.growingAxis)
      throw mismatch().withNote("a state can grow along one axis only; fix the others with --dim");
    if (before.bounds().min > 0)
      throw usageError("{}: a state starts empty, so the range of '{}' must start at 0", option(),
                       printable(before.name()));
    state.growingAxis = axis;
    // A mask has the name that the file gives to the new length.
    if (const auto mask = known.ofPort(declaredName(axis)); mask && !dependsOn(after, *mask))
      require(equal(*mask, after),
              printable(fmt::format("the mask does not fit the state: '{}' must be the state's "
                                    "length with the new tokens",
                                    mask->name())));
    return 0;
  }

  Expr addFixedAxis(size_t axis) {
    const Expr &before = input.shape()[axis], &after = output.shape()[axis];
    const Expr fits = equal(before, after);
    if (const Expr growth = after - before;
        fits.is(0) || (growth.bounds().min == 0 && !growth.is(0)))
      throw mismatch().withNote(
          "an axis that grows must have a dynamic dimension that only states have");
    require(fits, fmt::format("{}: axis {} is {} in the input, but {} in the output", option(),
                              axis, before, after));
    return known.equalTo(before)
        .or_else([&] { return known.equalTo(after); })
        .or_else([&] { return stretchedTo(axis); })
        .value_or(before.bounds().min);
  }

  Graph &graph;
  const SourceGraph &source;
  const KnownExtents &known;
  State state;
  Value input;
  Value output;
};

} // namespace

StatePairs pairStates(const SourceModel &model, const ImportOptions &options) {
  StatePairs pairs;
  std::set<std::string> taken;
  for (const auto &[inputs, outputs] : options.states) {
    for (const auto &[input, output] : expand(inputs, outputs, model)) {
      if (options.constants.contains(input))
        throw usageError("--state {0}={1}: --const {0} says otherwise", input, output);
      const auto [pair, isNew] = pairs.emplace(input, output);
      if (isNew ? !taken.insert(output).second : pair->second != output)
        throw usageError("--state pairs '{}' twice", printable(isNew ? output : input));
    }
  }
  return pairs;
}

std::map<std::string, int64_t> impliedDimensions(const Graph &graph, const StatePairs &pairs) {
  std::map<std::string, int64_t> dimensions;
  const KnownExtents known(graph, pairs);
  for (const auto &[input, output] : pairs)
    for (const Expr &symbol :
         collect(graph.inputs[positionOf(graph.inputs, input)].shape(), Op::Symbol))
      if (const auto extent = known.equalTo(symbol).and_then(&Expr::asInteger))
        dimensions.emplace(symbol.name(), *extent);
  return dimensions;
}

void addStates(Graph &graph, const SourceGraph &source, const StatePairs &pairs) {
  const KnownExtents known(graph, pairs);
  for (size_t input = 0; input < graph.inputs.size(); ++input)
    if (const auto pair = pairs.find(graph.inputs[input].name()); pair != pairs.end())
      graph.states.push_back(
          StateBuilder(graph, source, known, {input, positionOf(graph.outputs, pair->second)})
              .build());
}

} // namespace modelc
