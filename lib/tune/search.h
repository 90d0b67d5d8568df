// Searches for faster schedules within a budget of time.
#pragma once

#include "tune/contest.h"

namespace modelc {

struct SearchResult {
  /// From the longest kernel to the shortest.
  std::vector<Contest> contests;
  /// How many libraries were timed against the baseline.
  int trials = 0;
  /// The smallest budget that has room for one.
  double leastSeconds = 0;
  /// The whole model's times with the winners over those without. Empty if there were no winners.
  Ratios whole;
  /// Whether those showed a gain. If not, each verdict is the baseline's schedule.
  bool isConfirmed = false;
};

struct SearchOptions {
  double seconds = 0;
  /// The baseline's schedules.
  Picks start;
  /// By key: how many candidates an earlier tuning has measured.
  std::map<std::string, size_t> tried;

  /// Told what is about to be done.
  std::function<void(std::string_view)> onStage = [](std::string_view) {};
  std::function<void(const Error &)> onWarning = [](const Error &) {};
  /// Shown what is known after the baseline and after each trial. The verdicts are then the
  /// candidates that have won so far, which the whole model has yet to confirm.
  std::function<void(const SearchResult &)> onProgress = [](const SearchResult &) {};
};

/// Each trial is one library with a new candidate for every kernel, timed in turns with the
/// baseline. The leaders then meet it again, and last the winners must speed up the whole model.
SearchResult search(Testbed &testbed, const SearchOptions &options);

} // namespace modelc
