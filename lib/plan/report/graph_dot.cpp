#include "plan/report/graph_dot.h"

#include "plan/report/dot_text.h"
#include "plan/report/graph_overview.h"
#include "plan/report/json_text.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <set>

namespace modelc {
namespace {

using Json = nlohmann::json;
using Lines = std::vector<std::string>;

/// One for each back end, in order of appearance.
constexpr std::array fills{"#dff0d8", "#d9e8f7", "#fcebcf", "#e9dff3", "#f9dfdf", "#ececec"};
constexpr size_t mostNodeNames = 4;
/// More kernels than fit on a screen or two.
constexpr size_t fewestKernelsForOverview = 20;

Lines describeKernel(const Json &kernel) {
  Lines lines{listText(kernel["ops"], "+")};
  const Json &nodes = kernel["nodes"];
  for (size_t i = 0; i < std::min(nodes.size(), mostNodeNames); ++i)
    lines.push_back(plainText(nodes[i]));
  if (nodes.size() > mostNodeNames)
    lines.back() = fmt::format("and {} more", nodes.size() - mostNodeNames + 1);
  lines.push_back(fmt::format("[{}]", plainText(kernel["name"])));
  if (kernel["repeats"] != 1)
    lines.push_back(repeatsText(kernel));
  return lines;
}

class DotWriter {
public:
  explicit DotWriter(const Json &graph) : graph(graph) {
    for (const Json &tensor : graph["tensors"])
      tensors.emplace(tensor["name"], &tensor);
    for (const Json &move : graph["moves"])
      movedFrom[move["to"]].push_back(move["from"]);
  }

  std::string write() {
    text = "digraph model {\n"
           "  graph [fontname=Helvetica, fontsize=11, labeljust=l, ranksep=0.3, newrank=true];\n"
           "  node [fontname=Helvetica, fontsize=10, shape=box, style=filled, fillcolor=white];\n"
           "  edge [fontname=Helvetica, fontsize=9];\n";
    for (const auto &[i, port] : graph["inputs"].items())
      writers[port["name"]].push_back(addPort("input" + i, port));
    addPartitions();
    for (const auto &[i, copy] : graph["copies"].items())
      addCopy("copy" + i, copy);
    for (const auto &[i, kernel] : graph["kernels"].items())
      for (const Json &input : kernel["inputs"])
        connect(input, deviceOf(kernel), "kernel" + i);
    for (const auto &[i, port] : graph["outputs"].items())
      connect(port["name"], port["device"], addPort("output" + i, port));
    // Last, or the clusters would inherit it.
    if (graph["kernels"].size() >= fewestKernelsForOverview)
      text += fmt::format("  labelloc=t; {};\n", overviewLabel(graph, partitionFills));
    return text + "}\n";
  }

private:
  std::string deviceOf(const Json &kernel) const {
    return graph["partitions"].at(kernel["partition"].get<size_t>())["device"];
  }

  std::string addPort(std::string id, const Json &port) {
    text += fmt::format("  {} [shape=oval, {}];\n", id, dotLabel({plainText(port["name"])}));
    return id;
  }

  void addPartitions() {
    Lines boxes(graph["partitions"].size());
    for (const auto &[i, kernel] : graph["kernels"].items()) {
      boxes.at(kernel["partition"]) +=
          fmt::format("    kernel{} [{}];\n", i, dotLabel(describeKernel(kernel)));
      for (const Json &output : kernel["outputs"])
        writers[output].push_back("kernel" + i);
    }
    std::map<std::string, size_t> backends;
    for (const Json &partition : graph["partitions"]) {
      const size_t id = partition["id"];
      const size_t number =
          backends.try_emplace(partition["backend"], backends.size()).first->second;
      partitionFills.emplace_back(fills[number % fills.size()]);
      Lines title{fmt::format("partition {}: {}", id, plainText(partition["backend"]))};
      if (const std::string reason = plainText(partition["reason"]); !reason.empty())
        title.push_back(reason);
      text += fmt::format(
          "  subgraph cluster{} {{\n    style=filled; color=gray; fillcolor=\"{}\"; {};\n{}  }}\n",
          id, partitionFills.back(), dotLabel(title), boxes.at(id));
    }
  }

  void addCopy(const std::string &id, const Json &copy) {
    text += fmt::format(
        "  {} [shape=hexagon, color=red, fontcolor=red, {}];\n", id,
        dotLabel({fmt::format("copy {} to {}", plainText(copy["from"]), plainText(copy["to"])),
                  bytesText(copy["bytes"])}));
    connect(copy["tensor"], copy["from"], id);
    copies[{copy["tensor"], copy["to"]}] = id;
  }

  /// Draws an edge from whatever puts a tensor on a device.
  void connect(const std::string &tensor, const std::string &device, const std::string &reader) {
    const auto copy = copies.find({tensor, device});
    const bool isCopy = copy != copies.end() || reader.starts_with("copy");
    for (const std::string &writer : copy != copies.end() ? Lines{copy->second} : writersOf(tensor))
      text += fmt::format("  {} -> {} [{}{}];\n", writer, reader,
                          dotLabel({" " + typeText(*tensors.at(tensor))}),
                          isCopy ? ", color=red, style=dashed" : "");
  }

  /// A loop's states and results are written by way of moves.
  Lines writersOf(const std::string &tensor) {
    Lines found;
    std::set<std::string> seen{tensor};
    for (Lines pending{tensor}; !pending.empty();) {
      const std::string name = std::move(pending.back());
      pending.pop_back();
      found.insert(found.end(), writers[name].begin(), writers[name].end());
      for (const std::string &source : movedFrom[name])
        if (seen.insert(source).second)
          pending.push_back(source);
    }
    return found;
  }

  const Json &graph;
  std::map<std::string, const Json *> tensors;
  /// By tensor.
  std::map<std::string, Lines> writers;
  std::map<std::string, Lines> movedFrom;
  /// By tensor and destination.
  std::map<std::pair<std::string, std::string>, std::string> copies;
  std::vector<std::string> partitionFills;
  std::string text;
};

} // namespace

std::string graphJsonToDot(std::string_view graphJson) {
  return DotWriter(Json::parse(graphJson)).write();
}

} // namespace modelc
