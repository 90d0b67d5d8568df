// Formats the results that `modelc verify` prints, as text or as JSON.
#pragma once

#include "runner/first_difference.h"
#include "runner/verdict.h"

namespace modelc {

/// The findings on one set of inputs.
struct DataSetReport {
  /// The folder's name, for one of a case's data sets.
  std::string name;
  std::vector<std::string> outputNames;
  std::vector<Verdict> verdicts;
  /// Whether the first difference was looked for, which takes the model.
  bool wasSearched = false;
  std::optional<Difference> firstDifference;

  bool matches() const;
  /// What a line about an output starts with: "y", or "test_data_set_0: y".
  std::string labelOf(size_t output) const;
};

std::string toText(const DataSetReport &report);
std::string toJson(std::span<const DataSetReport> reports);

} // namespace modelc
