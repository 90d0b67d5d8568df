// Makes a compilation build the schedules that were picked for it.
#pragma once

#include "schedule/choice.h"
#include "tune/tuning_file.h"

namespace modelc {

/// The names of the candidates to build, by key.
using Picks = std::map<std::string, std::string>;

Picks picksOf(const TunedCpu &tuned);

/// A choice that a compilation has made among several candidates.
struct Decision {
  /// A candidate is Stale if it was picked but is no longer offered. The cost model then decides.
  enum class Source : uint8_t { Picked, CostModel, Stale };

  Candidates<std::string> candidates;
  std::string schedule;
  Source source = Source::CostModel;
};
/// By key.
using Decisions = std::map<std::string, Decision>;

/// Follows the picks, and notes each choice in `decisions`, which must outlive the result.
Tuning following(Picks picks, Decisions &decisions);

} // namespace modelc
