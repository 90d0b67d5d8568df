#include "plan/report/graph_text.h"

#include "plan/host_waits.h"
#include "plan/report/json_text.h"
#include "support/text.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <set>

namespace modelc {
namespace {

using Json = nlohmann::json;

constexpr size_t lineWidth = 100;
/// Where a kernel's details start.
constexpr size_t detailsColumn = 18;

/// Items with commas between them, on as many lines as they need.
std::string wrapped(std::string line, const std::vector<std::string> &items) {
  const std::string indent(line.size(), ' ');
  std::string text;
  for (const std::string &item : items) {
    if (line.size() > indent.size() && line.size() + item.size() >= lineWidth)
      text += std::exchange(line, indent) + "\n";
    line += fmt::format(" {}{}", item, &item == &items.back() ? "" : ",");
  }
  return items.empty() ? "" : text + line + "\n";
}

std::vector<std::string> namesIn(const Json &list) {
  std::vector<std::string> names;
  for (const Json &name : list)
    names.push_back(plainText(name));
  return names;
}

std::string meaningOf(const Json &port) {
  if (port.contains("labels"))
    return ", the scores of " + port["labels"].dump();
  return port.contains("is_string") ? ", strings padded with zeros" : "";
}

std::string describePorts(const Json &ports, std::string_view label) {
  std::string text;
  for (const Json &port : ports)
    text += fmt::format("  {:<6} {}: {}{}\n", label, plainText(port["name"]), typeText(port),
                        meaningOf(port));
  return text;
}

std::string describeCopy(const Json &copy) {
  return fmt::format("copy {}: {} -> {}, {}\n", plainText(copy["tensor"]), plainText(copy["from"]),
                     plainText(copy["to"]), bytesText(copy["bytes"]));
}

/// What a variant of a GPU kernel takes, once nvcc has compiled it.
std::string describeLaunch(const Json &variant, bool hasOtherVariants) {
  std::vector<std::string> facts{fmt::format("grid {}", plainText(variant["tasks"])),
                                 fmt::format("block {}", plainText(variant["threads"]))};
  if (variant.contains("tile")) {
    facts.push_back("tile " + listText(variant["tile"], "x"));
    if (variant["splits"] != 1)
      facts.push_back(fmt::format("depth split {} ways", plainText(variant["splits"])));
    if (!variant["tensor_cores"].is_null())
      facts.push_back(plainText(variant["tensor_cores"]) + " tensor cores");
  }
  if (!variant["guard"].is_null())
    facts.push_back("if " + plainText(variant["guard"]));
  if (variant["alignment"] != 1)
    facts.emplace_back("if aligned");
  std::string text =
      wrapped(fmt::format("{:{}}{}:", "", detailsColumn,
                          hasOtherVariants ? plainText(variant["function"]) : "launch"),
              facts);
  if (variant.contains("roofline_gpu"))
    text += fmt::format("{:{}}roofline on the {}: {} µs (an estimate)\n", "", detailsColumn + 2,
                        plainText(variant["roofline_gpu"]),
                        plainText(variant["roofline_microseconds"]));
  for (const Json &used : variant["resources"])
    text += fmt::format("{:{}}{}: {} registers, {} spilled, {} shared, occupancy {:.0f}%\n", "",
                        detailsColumn + 2, plainText(used["architecture"]),
                        plainText(used["registers"]), bytesText(used["spill_bytes"]),
                        bytesText(used["shared_bytes"]), used["occupancy"].get<double>() * 100);
  return text;
}

/// In a library of several CPU levels, which of them run each of a kernel's functions.
std::string describeLevels(const Json &variants) {
  std::string text;
  for (const Json &variant : variants)
    text += wrapped(fmt::format("{:{}}{} at", "", detailsColumn, plainText(variant["function"])),
                    namesIn(variant.value("cpu_levels", Json::array())));
  return text;
}

std::string describeKernel(const Json &kernel) {
  const std::string repeats = kernel["repeats"] == 1 ? "" : ", " + repeatsText(kernel);
  std::string text =
      fmt::format("  {:<{}} {} -> {}{}\n", plainText(kernel["name"]), detailsColumn - 3,
                  listText(kernel["ops"], "+"), listText(kernel["outputs"], ", "), repeats) +
      wrapped(fmt::format("{:{}}nodes:", "", detailsColumn), namesIn(kernel["nodes"]));
  if (!kernel["variants"].at(0).contains("resources"))
    return text + describeLevels(kernel["variants"]);
  text += fmt::format("{:{}}work: {}, {}\n", "", detailsColumn, flopsText(kernel["flops"]),
                      bytesText(kernel["bytes"]));
  for (const Json &variant : kernel["variants"])
    text += describeLaunch(variant, kernel["variants"].size() > 1);
  return text;
}

std::string describePartition(const Json &partition, const std::vector<const Json *> &kernels) {
  const std::string reason = plainText(partition["reason"]);
  std::string text = fmt::format("partition {}: {}, {}{}\n", plainText(partition["id"]),
                                 plainText(partition["backend"]),
                                 counted(partition["nodes"].size(), "node", "nodes"),
                                 reason.empty() ? "" : fmt::format(" ({})", reason));
  std::set<std::string> shown;
  for (const Json *kernel : kernels) {
    text += describeKernel(*kernel);
    for (std::string &name : namesIn((*kernel)["nodes"]))
      shown.insert(std::move(name));
  }
  std::vector<std::string> rest = namesIn(partition["nodes"]);
  std::erase_if(rest, [&](const std::string &name) { return shown.contains(name); });
  return text + wrapped("  without a kernel:", rest);
}

std::string describeRemarks(const Json &remarks) {
  std::string text;
  for (const Json &remark : remarks)
    text += fmt::format("node '{}' ({}) {}\n", plainText(remark["node"]), plainText(remark["op"]),
                        plainText(remark["text"]));
  return text.empty() ? text : text + "\n";
}

std::string describeWaits(const Json &waits) {
  std::string text;
  for (const Json &wait : waits)
    text += fmt::format(
        "wait: {}\n",
        describe(HostWait{{wait["node"], wait["op"]}, plainText(wait["text"]), wait["repeats"]}));
  return text.empty() ? text : text + "\n";
}

std::string describeStatistics(const Json &statistics) {
  std::string text = fmt::format("{} in the model, {} after the passes\n",
                                 counted(statistics["nodes_before"], "node", "nodes"),
                                 plainText(statistics["nodes_after"]));
  for (const auto &[backend, operators] : statistics["operators"].items()) {
    std::vector<std::string> counts;
    for (const auto &[name, count] : operators.items())
      counts.push_back(fmt::format("{} {}", plainText(count), printable(name)));
    text += wrapped(fmt::format("on {}:", printable(backend)), counts);
  }
  return text + fmt::format("work {}, traffic saved by fusion {}\n", flopsText(statistics["flops"]),
                            bytesText(statistics["bytes_saved_by_fusion"]));
}

std::string describeTotals(const Json &graph) {
  std::set<std::string> distinct;
  for (const Json &kernel : graph["kernels"])
    distinct.insert(plainText(kernel["name"]));
  const Json &memory = graph["memory"];
  return fmt::format("{}, {} ({} distinct), {}\nweights {}, workspace {} (at least {})\n",
                     counted(graph["partitions"].size(), "partition", "partitions"),
                     counted(graph["kernels"].size(), "kernel", "kernels"), distinct.size(),
                     counted(graph["copies"].size(), "copy", "copies"),
                     bytesText(memory["weights_bytes"]), bytesText(memory["workspace_bytes"]),
                     bytesText(memory["lower_bound_bytes"]));
}

} // namespace

std::string describeGraphJson(std::string_view graphJson) {
  const Json graph = Json::parse(graphJson);
  const std::string precision = graph.value("precision", "fp32");
  std::string text =
      fmt::format("{} for {}{}\n", plainText(graph["name"]), plainText(graph["target"]),
                  precision == "fp32" ? "" : " in " + printable(precision));
  text += describePorts(graph["inputs"], "input") + describePorts(graph["outputs"], "output") +
          describePorts(graph.value("states", Json::array()), "state");
  const Json levels = graph.value("/provenance/cpu_levels"_json_pointer, Json::array());
  if (levels.size() > 1)
    text += wrapped("  CPU levels:", namesIn(levels));

  std::vector<std::vector<const Json *>> kernels(graph["partitions"].size());
  for (const Json &kernel : graph["kernels"])
    kernels.at(kernel["partition"]).push_back(&kernel);
  std::vector<std::string> sections(kernels.size() + 1);
  for (const Json &copy : graph["copies"])
    sections.at(copy["before_partition"]) += describeCopy(copy);
  for (const Json &partition : graph["partitions"])
    sections.at(partition["id"]) += describePartition(partition, kernels.at(partition["id"]));
  if (!sections.back().empty())
    sections.emplace_back();
  sections.back() += describeWaits(graph.value("host_waits", Json::array())) +
                     describeRemarks(graph["remarks"]) + describeStatistics(graph["statistics"]) +
                     describeTotals(graph);
  return fmt::format("{}\n{}", text, fmt::join(sections, "\n"));
}

} // namespace modelc
