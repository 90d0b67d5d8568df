#include "runner/timing.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// Time to fault in the weights and workspace, start the threads and raise the clock.
constexpr double warmUpFraction = 0.1;
/// Even a slow model gets a median that one disturbed run cannot decide.
constexpr size_t fewestRuns = 5;
/// Bounds the memory that a model of a few microseconds takes for its samples.
constexpr size_t mostRuns = 5'000'000;

} // namespace

std::string durationText(double milliseconds) {
  return milliseconds < 0.1 ? fmt::format("{:.2f} us", milliseconds * 1000)
                            : fmt::format("{:.3f} ms", milliseconds);
}

Timing summarize(std::vector<double> milliseconds) {
  std::ranges::sort(milliseconds);
  const int64_t runs = std::ssize(milliseconds);
  const auto percentile = [&](int64_t percent) { return milliseconds[(runs * percent - 1) / 100]; };
  return {runs, milliseconds.front(), percentile(50), percentile(90), percentile(99)};
}

Timing timeRuns(const std::function<void()> &run, double seconds) {
  const double budgetMs = seconds * 1000;
  const Stopwatch warmUp;
  do {
    run();
  } while (warmUp.milliseconds() < warmUpFraction * budgetMs);

  std::vector<double> samples;
  for (const Stopwatch total; samples.size() < fewestRuns ||
                              (samples.size() < mostRuns && total.milliseconds() < budgetMs);) {
    const Stopwatch one;
    run();
    samples.push_back(one.milliseconds());
  }
  return summarize(std::move(samples));
}

} // namespace modelc
