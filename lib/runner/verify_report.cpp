#include "runner/verify_report.h"

#include "support/text.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

using Json = nlohmann::ordered_json;

std::string describe(const Difference &difference) {
  return fmt::format("first difference: node '{}' ({}), result '{}': {}\n"
                     "  in kernel {}, which does the work of {}\n",
                     printable(difference.node.name), printable(difference.node.opType),
                     printable(difference.tensor), difference.summary, difference.kernel,
                     printable(fmt::format("'{}'", fmt::join(difference.fusedNodes, "', '"))));
}

Json jsonOf(const Difference &difference) {
  return {{"node", difference.node.name}, {"op", difference.node.opType},
          {"result", difference.tensor},  {"summary", difference.summary},
          {"kernel", difference.kernel},  {"fused_nodes", difference.fusedNodes}};
}

Json jsonOf(const DataSetReport &report) {
  Json outputs = Json::array();
  for (const auto &[name, verdict] : std::views::zip(report.outputNames, report.verdicts)) {
    // Tensors of different shapes have no error, and one that is infinite is written as null too.
    const auto error = [&](double value) {
      return verdict.matches || verdict.maxAbsoluteError > 0 ? Json(value) : Json();
    };
    outputs.push_back({{"name", name},
                       {"matches", verdict.matches},
                       {"relative_l2", error(verdict.relativeL2)},
                       {"max_absolute_error", error(verdict.maxAbsoluteError)},
                       {"summary", verdict.summary},
                       {"warnings", verdict.warnings}});
  }
  return {{"name", report.name.empty() ? Json() : Json(report.name)},
          {"matches", report.matches()},
          {"outputs", outputs},
          {"first_difference", report.firstDifference ? jsonOf(*report.firstDifference) : Json()}};
}

} // namespace

bool DataSetReport::matches() const { return std::ranges::all_of(verdicts, &Verdict::matches); }

std::string DataSetReport::labelOf(size_t output) const {
  return (name.empty() ? "" : name + ": ") + printable(outputNames[output]);
}

std::string toText(const DataSetReport &report) {
  std::string text;
  for (size_t i = 0; i < report.verdicts.size(); ++i)
    text += fmt::format("{}: {}: {}\n", report.labelOf(i),
                        report.verdicts[i].matches ? "ok" : "MISMATCH", report.verdicts[i].summary);
  if (report.firstDifference)
    text += describe(*report.firstDifference);
  else if (report.wasSearched)
    text += "no earlier result that can be compared is off\n";
  return text;
}

std::string toJson(std::span<const DataSetReport> reports) {
  Json json = {{"matches", std::ranges::all_of(reports, &DataSetReport::matches)},
               {"data_sets", Json::array()}};
  for (const DataSetReport &report : reports)
    json["data_sets"].push_back(jsonOf(report));
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace modelc
