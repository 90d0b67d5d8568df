#include "onnx/import/graph_inputs.h"

#include "ir/expr/namesake.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "ir/tensor/string_tensor.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

namespace modelc {
namespace {

using Inputs = std::vector<DeclaredInput>;

std::string toString(Interval range) {
  return range.min == range.max ? fmt::format("{}", range.min)
                                : fmt::format("{}..{}", range.min, range.max);
}

const DeclaredInput &findInput(const Inputs &inputs, const std::string &name,
                               std::string_view option) {
  const auto found = std::ranges::find(inputs, name, &DeclaredInput::name);
  if (found == inputs.end())
    throw usageError("{} {}: the model has no such input", option, name)
        .withNote(
            fmt::format("its inputs are {}", inputs | std::views::transform(&DeclaredInput::name)));
  return *found;
}

/// The rank of an input that declares no shape.
size_t givenRank(const std::string &input, const SourceModel &model, const ImportOptions &options) {
  if (options.shapes.contains(input))
    return options.shapes.at(input).size();
  if (options.constants.contains(input))
    return outerExtents(options.constants.at(input)).size();
  if (model.initializers.contains(input))
    return outerExtents(model.initializers.at(input)).size();
  throw modelError("input '{}' declares no shape, so its rank is unknown", printable(input))
      .withNote(fmt::format("give one, as in --shape {}=?x3x224x224", input));
}

void checkKeptInput(const std::string &name, const SourceModel &model,
                    const ImportOptions &options) {
  if (options.constants.contains(name))
    throw usageError("--keep-input {0}: --const {0} says the opposite; give only one", name);
  if (model.initializers.contains(name) &&
      !std::ranges::contains(model.inputs, name, &DeclaredInput::name))
    throw usageError("--keep-input {}: that is an initializer, but not an input", name)
        .withNote(
            "list it among the graph's inputs, as PyTorch's keep_initializers_as_inputs does");
  findInput(model.inputs, name, "--keep-input");
}

bool isInitialized(const std::string &name, const SourceModel &model,
                   const ImportOptions &options) {
  return model.initializers.contains(name) && !options.constants.contains(name) &&
         !options.keptInputs.contains(name);
}

/// Leaves the axes of that name unnamed, so that each becomes a dimension of its own.
void splitDimension(Inputs &inputs, const std::string &name) {
  bool isFound = false;
  for (DeclaredInput &input : inputs)
    for (DeclaredExtent &extent : *input.shape)
      if (extent == DeclaredExtent(name)) {
        extent = "";
        isFound = true;
      }
  if (!isFound)
    throw usageError("--split-dim {}: no input has an axis of that name", name)
        .withNote("'modelc inspect' lists the model's dimensions");
}

/// The inputs that no initializer stands in for, with a name for every dynamic axis. Strings gain
/// the axis of their bytes.
Inputs completedInputs(const SourceModel &model, const ImportOptions &options) {
  for (const std::string &name : options.keptInputs)
    checkKeptInput(name, model, options);
  for (const DeclaredInput &input : model.inputs)
    if (options.shapes.contains(input.name) && isInitialized(input.name, model, options))
      throw usageError("--shape {}: that input has an initializer, so it is a constant", input.name)
          .withNote(fmt::format("give --keep-input {} to keep it an input", input.name));
  Inputs inputs = model.inputs;
  std::erase_if(inputs, [&](const DeclaredInput &input) {
    return isInitialized(input.name, model, options);
  });
  std::set<DeclaredExtent> taken;
  for (DeclaredInput &input : inputs) {
    if (!input.shape)
      input.shape.emplace(givenRank(input.name, model, options), "");
    taken.insert(input.shape->begin(), input.shape->end());
  }
  for (const std::string &name : options.splitDimensions)
    splitDimension(inputs, name);
  const auto unique = [&](std::string name) {
    while (!taken.insert(name).second)
      name += '_';
    return name;
  };
  for (DeclaredInput &input : inputs) {
    for (auto [axis, extent] : std::views::enumerate(*input.shape))
      if (std::string *name = std::get_if<std::string>(&extent); name && name->empty())
        *name = unique(fmt::format("{}_dim{}", toIdentifier(input.name), axis));
    if (input.isString)
      input.shape->emplace_back(unique(toIdentifier(input.name) + "_bytes"));
  }
  return inputs;
}

using Names = std::set<std::string>;

/// The inputs that a run may not read, in a model that reads some only in branches. See SharedAxes.
Names conditionalInputs(const SourceGraph &graph, const Inputs &inputs) {
  const Names alwaysRead = namesAlwaysRead(graph);
  Names conditional;
  for (const DeclaredInput &input : inputs)
    if (!alwaysRead.contains(input.name))
      conditional.insert(input.name);
  Names inAnyType = conditional;
  for (const SourceNode &node : graph.nodes)
    if (onlyConverts(node) && inAnyType.contains(node.inputs[0]))
      inAnyType.insert(node.outputs[0]);
  const auto branchesOnThem = [&](const SourceNode &node) {
    return std::ranges::any_of(node.reads | std::views::drop(node.inputs.size()),
                               [&](const std::string &name) { return inAnyType.contains(name); });
  };
  return std::ranges::any_of(graph.nodes, branchesOnThem) ? conditional : Names{};
}

std::vector<std::string> axisNames(const DeclaredInput &input) {
  std::vector<std::string> names;
  for (const DeclaredExtent &extent : *input.shape)
    names.push_back(std::holds_alternative<std::string>(extent) ? std::get<std::string>(extent)
                                                                : "");
  return names;
}

Interval overlap(Interval a, Interval b) {
  return {std::max(a.min, b.min), std::min(a.max, b.max)};
}
bool isEmpty(Interval range) { return range.min > range.max; }

/// The range of each dynamic dimension, as the options narrow it.
class Dimensions {
public:
  Dimensions(const Inputs &inputs, Names conditionalInputs)
      : conditional(std::move(conditionalInputs)) {
    for (const DeclaredInput &input : inputs)
      for (const DeclaredExtent &extent : *input.shape)
        if (const auto *name = std::get_if<std::string>(&extent))
          ranges.emplace(*name, anyExtent);
  }

  bool isConditional(const std::string &input) const { return conditional.contains(input); }

  void narrow(const DeclaredExtent &extent, Interval wanted, const std::string &option) {
    const auto *name = std::get_if<std::string>(&extent);
    if (!name) {
      if (const int64_t size = std::get<int64_t>(extent); size < wanted.min || size > wanted.max)
        throw usageError("{}: the model fixes at {} an axis that is given as {}", option, size,
                         toString(wanted));
      return;
    }
    Interval &range = rangeOf(*name, option);
    const Interval both = overlap(range, wanted);
    if (isEmpty(both))
      throw usageError("{}: '{}' cannot be both {} and {}", option, *name, toString(wanted),
                       toString(range));
    range = both;
    narrowedBy[*name] = option;
  }

  void narrow(const DeclaredInput &input, const std::vector<std::optional<Interval>> &shape,
              std::string_view flag) {
    const std::string option = fmt::format("{} {}", flag, input.name);
    if (const size_t rank = input.shape->size() - (input.isString ? 1 : 0); shape.size() != rank)
      throw usageError("{}: the input has rank {}, not {}", option, rank, shape.size());
    for (const auto &[extent, wanted] : std::views::zip(*input.shape, shape)) {
      if (!wanted)
        continue;
      const auto *name = std::get_if<std::string>(&extent);
      if (name && isConditional(input.name) && isEmpty(overlap(ranges.at(*name), *wanted)))
        ownRanges[{input.name, *name}] = *wanted;
      else
        narrow(extent, *wanted, option);
    }
  }

  void setTypical(const std::string &name, int64_t value) {
    const std::string option = "--typical " + name;
    if (const Interval range = rangeOf(name, option); value < range.min || value > range.max)
      throw usageError("{}: {} is outside the dimension's range, {}", option, value,
                       toString(range));
    typicalValues[name] = value;
  }

  Shape shapeOf(const DeclaredInput &input) const {
    Shape shape;
    for (const DeclaredExtent &extent : *input.shape) {
      const auto *name = std::get_if<std::string>(&extent);
      shape.push_back(name ? extentOf(input.name, *name) : std::get<int64_t>(extent));
    }
    return shape;
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes;
    notes.reserve(narrowedBy.size());
    for (const auto &[name, option] : narrowedBy)
      notes.push_back(fmt::format("the dimension '{}' is {} because of {}", printable(name),
                                  toString(ranges.at(name)), option));
    return notes;
  }

private:
  Interval &rangeOf(const std::string &name, const std::string &option) {
    if (!ranges.contains(name))
      throw usageError("{}: the model has no such dimension", option)
          .withNote(fmt::format("its dynamic dimensions are {}", ranges | std::views::keys));
    return ranges.at(name);
  }

  Expr extentOf(const std::string &input, const std::string &name) const {
    const auto own = ownRanges.find({input, name});
    const Interval range = own == ownRanges.end() ? ranges.at(name) : own->second;
    if (range.min == range.max)
      return range.min;
    // Inputs that every run reads are not in `conditional`, so they all get the same number.
    const size_t number = std::distance(conditional.begin(), conditional.find(input));
    const Expr extent = conditional.empty() ? symbol(name, range) : namesake(name, range, number);
    return typicalValues.contains(name) ? withTypicalValue(extent, typicalValues.at(name)) : extent;
  }

  Names conditional;
  std::map<std::string, Interval> ranges;
  /// By input and dimension: a conditional input's range, where it conflicts with the other
  /// inputs'.
  std::map<std::pair<std::string, std::string>, Interval> ownRanges;
  std::map<std::string, std::string> narrowedBy;
  std::map<std::string, int64_t> typicalValues;
};

Dimensions applyOptions(const SourceGraph &graph, const Inputs &inputs,
                        const ImportOptions &options) {
  Dimensions dimensions(inputs, conditionalInputs(graph, inputs));
  for (const auto &[name, range] : options.dimensions)
    dimensions.narrow(name, range, "--dim " + name);
  // Conditional inputs come last, since only they may take a range of their own in a conflict.
  for (const bool areConditional : {false, true})
    for (const auto &[name, shape] : options.shapes)
      if (dimensions.isConditional(name) == areConditional)
        dimensions.narrow(findInput(inputs, name, "--shape"), shape, "--shape");
  for (const auto &[name, tensor] : options.constants) {
    const DeclaredInput &input = findInput(inputs, name, "--const");
    const std::string_view wanted = input.isString ? "string" : toString(input.dtype);
    if (elementTypeName(tensor) != wanted)
      throw usageError("--const {}: the input is {}, not {}", name, wanted,
                       elementTypeName(tensor));
    std::vector<std::optional<Interval>> shape;
    for (const int64_t extent : outerExtents(tensor))
      shape.emplace_back(Interval{extent, extent});
    dimensions.narrow(input, shape, "--const");
  }
  for (const auto &[name, value] : options.typicalValues)
    dimensions.setTypical(name, value);
  return dimensions;
}

/// Refuses a shape whose smallest instance is already more than memory can hold.
void checkSize(const Value &input) try {
  Extents least;
  for (const Expr &extent : input.shape())
    least.push_back(std::max<int64_t>(extent.bounds().min, 1));
  elementCount(least);
} catch (const Error &error) {
  throw error.within(fmt::format("input '{}'", printable(input.name())));
}

} // namespace

GraphInputs resolveInputs(const SourceModel &model, const ImportOptions &options) {
  const Inputs inputs = completedInputs(model, options);
  const Dimensions dimensions = applyOptions(model.graph, inputs, options);

  GraphInputs resolved{.notes = dimensions.notes()};
  for (const DeclaredInput &input : inputs) {
    if (options.constants.contains(input.name)) {
      resolved.constants.emplace_back(input.name, options.constants.at(input.name));
      continue;
    }
    const Value &fed =
        resolved.fed.emplace_back(input.name, input.dtype, dimensions.shapeOf(input));
    checkSize(fed);
    if (input.isString)
      resolved.strings.insert(input.name);
    resolved.sharedAxes.declare(fed, axisNames(input), !dimensions.isConditional(input.name));
  }
  for (const auto &[name, tensor] : model.initializers)
    if (isInitialized(name, model, options))
      resolved.constants.emplace_back(name, tensor);
  return resolved;
}

} // namespace modelc
