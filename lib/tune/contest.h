// What the tuner has learnt about the candidates of one choice.
#pragma once

#include "tune/ratios.h"
#include "tune/testbed.h"

namespace modelc {

struct Contender {
  std::string schedule;
  /// What the cost model predicts.
  double cost = 0;
  /// Its times over those of the baseline's schedule.
  Ratios ratios;
  /// How many libraries it was timed in.
  int trials = 0;
  bool changesResults = false;
};

/// Whether these times make a candidate better than the baseline's, beyond the noise.
bool isWin(const Ratios &ratios);

struct Contest {
  /// `triedBefore` candidates were measured by an earlier tuning, so the others come first.
  Contest(KernelChoice choice, size_t triedBefore);

  /// The next to be measured for the first time, if any.
  Contender *nextUntried();
  /// The one that most deserves to be measured again, if any looks faster than the baseline's.
  Contender *nextForRematch();
  /// The one that looks fastest, if that is faster than the baseline's.
  Contender *leader();
  /// The fastest of those that have beaten the noise, if any.
  Contender *clearWinner();

  /// How many candidates have been measured in this tuning; and ever, from the cheapest on.
  size_t triedNow() const;
  size_t triedSoFar() const;

  KernelChoice choice;
  size_t triedBefore;
  /// From the cheapest on. The baseline's is among them, and is never on trial.
  std::vector<Contender> contenders;
  /// With the baseline's schedule, in each measurement.
  std::vector<double> baselineMs;
  /// The schedule to keep: the baseline's, unless another has won.
  std::string verdict;
};

} // namespace modelc
