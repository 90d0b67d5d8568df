// Relates the choices that a compilation made to the calls of its plan, whose times can be
// measured.
#pragma once

#include "plan/plan.h"
#include "runner/port_info.h"
#include "tune/testbed.h"

namespace modelc {

/// Keeps none of the plan's weights.
class CallMap {
public:
  CallMap() = default;
  /// `decisions` are those of the CPU level that will run.
  CallMap(const Plan &plan, size_t level, Decisions decisions);

  /// Leaves out those that only shape variants which do not run at these dimensions: their times
  /// would say nothing of the sizes that the candidates are meant for.
  std::vector<KernelChoice> choicesAt(const DimensionValues &dimensions) const;

  /// Of the graph JSON's `kernels`, by which a run's observer knows them.
  size_t entryCount() const { return callOfEntry.size(); }
  /// Adds up each entry's time. A choice whose calls did not run is left out.
  ChoiceTimes timesOfChoices(std::span<const double> entryMs) const;

private:
  struct VariantSummary {
    Expr guard;
    /// The names of its launches' schedules, run together.
    std::string schedules;
  };
  struct CallSummary {
    std::string description;
    std::vector<VariantSummary> variants;

    bool runsSchedule(const std::string &name, const DimensionValues &dimensions) const;
  };

  Decisions decisions;
  std::vector<CallSummary> calls;
  std::vector<size_t> callOfEntry;
  std::map<std::string, std::set<size_t>> callsOfChoice;
  std::map<std::string, Expr> conditions;
};

} // namespace modelc
