#include "onnx/import/control/shared_axes.h"

#include "onnx/import/enclosing_graph.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

using Names = std::set<std::string>;

Names alwaysRead(const SourceGraph &graph, bool isMain);

Names alwaysReadBySubgraphs(const SourceNode &node) {
  std::optional<Names> common;
  for (const auto &subgraph : node.subgraphs | std::views::values) {
    const Names read = alwaysRead(*subgraph, false);
    if (common)
      std::erase_if(*common, [&](const std::string &name) { return !read.contains(name); });
    else
      common = read;
  }
  return common.value_or(Names{});
}

Names alwaysRead(const SourceGraph &graph, bool isMain) {
  Names read(graph.outputs.begin(), graph.outputs.end());
  for (const SourceNode &node : graph.nodes) {
    if (!(isMain && (readsOnlyShape(node) || onlyConverts(node))))
      read.insert(node.inputs.begin(), node.inputs.end());
    read.merge(alwaysReadBySubgraphs(node));
  }
  if (isMain) {
    for (const SourceNode &node : graph.nodes | std::views::reverse)
      if (onlyConverts(node) && read.contains(node.outputs[0]))
        read.insert(node.inputs[0]);
  } else {
    const std::vector<std::string> outer = outerNames(graph);
    std::erase_if(
        read, [&](const std::string &name) { return !std::ranges::binary_search(outer, name); });
  }
  return read;
}

} // namespace

Names namesAlwaysRead(const SourceGraph &graph) { return alwaysRead(graph, true); }

bool readsOnlyShape(const SourceNode &node) {
  return node.opType == "Shape" || node.opType == "Size";
}

bool onlyConverts(const SourceNode &node) {
  return node.opType == "Cast" && node.inputs.size() == 1 && node.outputs.size() == 1;
}

void SharedAxes::declare(const Value &input, const std::vector<std::string> &names,
                         bool isAlwaysRead) {
  if (!isAlwaysRead) {
    unread.emplace(input, names);
    return;
  }
  for (const auto &[name, extent] : std::views::zip(names, input.shape()))
    axes.try_emplace(name, extent, input.name());
}

Shape SharedAxes::read(const Value &input, std::vector<Requirement> &requirements) {
  Shape shape = input.shape();
  for (auto [name, extent] : std::views::zip(unread.at(input), shape)) {
    if (name.empty())
      continue;
    const Axis &first = axes.try_emplace(name, extent, input.name()).first->second;
    const Requirement agreement{
        equal(extent, first.extent),
        fmt::format("the inputs '{}' and '{}' must agree on the size of '{}', since the branch "
                    "that runs reads both",
                    printable(first.input), printable(input.name()), printable(name))};
    if (agreement.condition.is(0))
      throw OperandMismatch(modelError("{}", agreement.message));
    if (!agreement.condition.is(1))
      requirements.push_back(agreement);
    extent = first.extent;
  }
  unread.erase(input);
  return shape;
}

Value SharedAxes::viewOf(const Value &value) const {
  const auto found = views.find(value);
  return found == views.end() ? value : found->second;
}

} // namespace modelc
