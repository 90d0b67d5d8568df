#include "onnx/file/source_model.h"

#include "support/error.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace modelc {
namespace {

/// A node whose inputs are being traced.
struct Visit {
  const SourceNode *node;
  size_t nextInput = 0;
};

Error cycleError(std::span<const Visit> path, const SourceNode *start) {
  std::string cycle = fmt::format("'{}'", printable(start->name));
  const auto first = std::ranges::find(path, start, &Visit::node);
  for (const Visit &visit : std::ranges::subrange(first, path.end()) | std::views::reverse)
    cycle += fmt::format(" -> '{}'", printable(visit.node->name));
  return modelError("{} depends on its own result, through the cycle {}", describe(*start), cycle);
}

} // namespace

std::string_view domainOf(std::string_view name) {
  return name.substr(0, name.contains('.') ? name.rfind('.') : 0);
}

int64_t latestOpsetOf(std::string_view domain) {
  if (domain.empty())
    return latestOpset;
  return domain == "ai.onnx.ml" ? 5 : domain == "ai.onnx.preview" ? 1 : 0;
}

int64_t Opsets::of(std::string_view domain) const {
  const auto found = versions.find(domain);
  return found == versions.end() ? 0 : found->second;
}

std::string describe(const SourceNode &node) {
  return fmt::format("node '{}' ({})", printable(node.name), printable(node.opType));
}

std::vector<std::string> outerNames(const SourceGraph &subgraph) {
  std::set<std::string> read(subgraph.outputs.begin(), subgraph.outputs.end());
  std::set<std::string> defined(subgraph.inputs.begin(), subgraph.inputs.end());
  for (const SourceNode &node : subgraph.nodes) {
    read.insert(node.reads.begin(), node.reads.end());
    defined.insert(node.outputs.begin(), node.outputs.end());
  }
  std::vector<std::string> names;
  std::ranges::set_difference(read, defined, std::back_inserter(names));
  return names;
}

std::vector<const SourceNode *> inExecutionOrder(const std::vector<SourceNode> &nodes) {
  std::unordered_map<std::string_view, const SourceNode *> producers;
  for (const SourceNode &node : nodes)
    for (const std::string &output : node.outputs)
      if (!output.empty())
        producers.emplace(output, &node);

  std::vector<const SourceNode *> order;
  std::unordered_map<const SourceNode *, bool> isPlaced; // False while on the path.
  std::vector<Visit> path;
  const auto enter = [&](const SourceNode *node) {
    const auto [entry, isNew] = isPlaced.try_emplace(node, false);
    if (isNew)
      path.push_back({node});
    else if (!entry->second)
      throw cycleError(path, node);
  };
  for (const SourceNode &root : nodes) {
    for (enter(&root); !path.empty();) {
      auto &[node, nextInput] = path.back();
      if (nextInput == node->reads.size()) {
        isPlaced[node] = true;
        order.push_back(node);
        path.pop_back();
      } else if (const auto found = producers.find(node->reads[nextInput++]);
                 found != producers.end()) {
        enter(found->second);
      }
    }
  }
  return order;
}

} // namespace modelc
