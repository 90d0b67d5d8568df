// What the tuner's search needs of a machine: to build a model in two ways, and to time both.
#pragma once

#include "tune/picks.h"

#include <set>

namespace modelc {

/// A choice among schedules that affects the run being timed.
struct KernelChoice {
  std::string key;
  /// The kernel's operators and tensors, for people.
  std::string description;
  Candidates<std::string> candidates;
  /// The baseline's.
  std::string schedule;
  /// The numbers of the calls that it shapes. Two choices that share one cannot be timed at once.
  std::set<size_t> calls;
};

/// The milliseconds of a run that each choice shapes, by key.
using ChoiceTimes = std::map<std::string, double>;

class Testbed {
public:
  enum class Side : uint8_t { Baseline, Rival };

  virtual ~Testbed() = default;

  /// Since tuning began.
  virtual double seconds() const = 0;

  virtual std::vector<KernelChoice> buildBaseline(const Picks &picks) = 0;
  /// Replaces the last rival. Returns what is wrong with it, if its results are not the baseline's.
  virtual std::optional<std::string> buildRival(const Picks &picks) = 0;

  /// Each of these is one measurement, of as many runs of the whole model as that takes.
  virtual ChoiceTimes timeChoices(Side side) = 0;
  virtual double timeModel(Side side) = 0;
};

} // namespace modelc
