// Formats the timings that `modelc bench` prints, as text or as JSON.
#pragma once

#include "runner/profile_table.h"
#include "runner/timing.h"

namespace modelc {

struct BenchReport {
  /// Opening the library and creating a model and a context.
  double loadMs = 0;
  double firstRunMs = 0;
  Timing timing;
  DimensionValues dimensions;
  std::optional<std::string> cpuLevel;
  std::optional<Profile> profile;
};

std::string toText(const BenchReport &report, ProfileView view);
std::string toJson(const BenchReport &report);

} // namespace modelc
