#include "plan/report/graph_overview.h"

#include "ir/expr/typical.h"
#include "plan/report/dot_text.h"
#include "plan/report/json_text.h"
#include "plan/report/kernel_work.h"
#include "plan/report/main_operator.h"
#include "support/text.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace modelc {
namespace {

using Json = nlohmann::json;

/// Three sections of this many fit on a screen.
constexpr size_t mostRows = 8;
constexpr long fullBarPoints = 120;

struct Row {
  std::string title;
  std::string note;
  std::string fill = "white";
  size_t launches = 0;
  double flops = 0;
  double bytes = 0;

  void add(const Row &other) {
    launches += other.launches;
    flops += other.flops;
    bytes += other.bytes;
  }
};

DimensionValues typicalDimensions(const Json &graph) {
  DimensionValues values;
  for (const Json &dimension : graph["dimensions"]) {
    const std::string name = dimension["name"];
    const int64_t guess = name.contains("batch") ? assumed::batch : assumed::extent;
    values[name] =
        dimension.value("typical", std::clamp<int64_t>(guess, dimension["min"], dimension["max"]));
  }
  return values;
}

std::string cell(const std::string &text, std::string_view attributes = "") {
  return fmt::format(R"(<td align="left" {}>{} </td>)", attributes, dotHtml(text));
}

std::string bar(double part, double whole, std::string_view colour) {
  const double share = whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0;
  const long length = std::lround(share * fullBarPoints);
  // Two cells side by side, since Graphviz stretches a single one.
  return fmt::format(
      R"(<td align="right" width="56">{:.1f}%</td><td><table border="0" cellspacing="0" )"
      R"(cellpadding="0"><tr><td width="{}" bgcolor="{}"></td><td width="{}"></td>)"
      "</tr></table></td>",
      100 * share, length + 1, colour, fullBarPoints - length + 1);
}

/// The heaviest rows, and one for all the others.
std::vector<Row> heaviest(std::vector<Row> rows, const Row &total) {
  std::ranges::stable_sort(rows, std::greater(), [&](const Row &row) {
    return row.flops / std::max(total.flops, 1.0) + row.bytes / std::max(total.bytes, 1.0);
  });
  if (rows.size() <= mostRows)
    return rows;
  Row rest{fmt::format("{} others", rows.size() - mostRows + 1)};
  for (; rows.size() >= mostRows; rows.pop_back())
    rest.add(rows.back());
  rows.push_back(rest);
  return rows;
}

std::string section(std::string_view heading, std::vector<Row> rows, const Row &total) {
  std::string text = "<tr>";
  for (const auto &[title, span] : {std::pair<std::string_view, int>{heading, 1},
                                    {"launches", 1},
                                    {"arithmetic", 2},
                                    {"memory traffic", 3}})
    text += fmt::format(R"(<td align="left" colspan="{}" bgcolor="#ececec"><b>{} </b></td>)", span,
                        title);
  text += "</tr>\n";
  for (const Row &row : heaviest(std::move(rows), total))
    text += fmt::format("<tr>{}<td align=\"right\">{}</td>{}{}{}</tr>\n",
                        cell(row.title, fmt::format("bgcolor=\"{}\"", row.fill)), row.launches,
                        bar(row.flops, total.flops, "#3b75af"),
                        bar(row.bytes, total.bytes, "#e08a3c"), cell(row.note));
  return text;
}

std::string headline(const Json &graph, const DimensionValues &dimensions, const Row &total) {
  const auto line = [](const std::string &text) {
    return "<tr>" + cell(text, R"(colspan="7")") + "</tr>\n";
  };
  std::string text =
      line(fmt::format("{} for {}", plainText(graph["name"]), plainText(graph["target"]))) +
      line(fmt::format("{}, {} between devices, {} of weights",
                       counted(graph["partitions"].size(), "partition", "partitions"),
                       counted(graph["copies"].size(), "copy", "copies"),
                       bytesText(graph["memory"]["weights_bytes"]))) +
      line(fmt::format("a run: about {} and {} of memory traffic",
                       flopsText(std::llround(total.flops)), bytesText(std::llround(total.bytes))));
  for (const auto &[name, value] : dimensions)
    text += line(fmt::format("at {}={}", printable(name), value));
  return text;
}

} // namespace

std::string overviewLabel(const Json &graph, std::span<const std::string> fills) {
  const DimensionValues dimensions = typicalDimensions(graph),
                        named = withFormulas(dimensions, graph);
  const Json levels = graph.value("/provenance/cpu_levels"_json_pointer, Json::array());
  const std::vector<KernelWork> works = workOfKernels(
      graph, dimensions,
      levels.empty() ? std::nullopt : std::optional<std::string>(levels.back().get<std::string>()));

  std::vector<Row> partitions;
  for (const auto &[partition, fill] : std::views::zip(graph["partitions"], fills))
    partitions.push_back(
        {fmt::format("{}: {}, {}", plainText(partition["id"]), plainText(partition["backend"]),
                     counted(partition["nodes"].size(), "node", "nodes")),
         plainText(partition["reason"]), fill});

  Row total;
  std::map<std::string, Row> operators, kernels;
  for (const auto &[entry, work] : std::views::zip(graph["kernels"], works)) {
    if (!work.runs)
      continue;
    // A loop that only the run can count is taken to make one trip.
    const double repeats = evaluateQuantity(entry["repeats"], named).value_or(1);
    const Row own{.launches = 1,
                  .flops = work.flops.value_or(0) * repeats,
                  .bytes = work.touchesOnlyPart ? 0 : work.bytes.value_or(0) * repeats};
    const std::vector<std::string> ops = entry["ops"];
    const std::string op = printable(mainOperatorOf(ops)), name = plainText(entry["name"]);
    const std::string node = ops.empty() ? "" : plainText(entry["nodes"][byImportance(ops)[0]]);
    operators.try_emplace(op, op).first->second.add(own);
    kernels.try_emplace(name, fmt::format("{} ({})", name, op), node).first->second.add(own);
    partitions.at(entry["partition"]).add(own);
    total.add(own);
  }

  const auto rowsOf = [](const auto &rows) {
    return rows | std::views::values | std::ranges::to<std::vector>();
  };
  return fmt::format(
      "label=<<table border=\"1\" cellborder=\"0\" cellspacing=\"0\">\n{}{}{}{}</table>>",
      headline(graph, dimensions, total), section("Partition", partitions, total),
      section("Operator", rowsOf(operators), total), section("Kernel", rowsOf(kernels), total));
}

} // namespace modelc
