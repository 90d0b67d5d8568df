// Times repeated runs, and summarizes the times as percentiles.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace modelc {

class Stopwatch {
public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

struct Timing {
  int64_t runs = 0;
  double minMs = 0;
  double medianMs = 0;
  double p90Ms = 0;
  double p99Ms = 0;
};

/// "12.50 us", "3.125 ms".
std::string durationText(double milliseconds);

/// Percentiles by nearest rank, of at least one sample.
Timing summarize(std::vector<double> milliseconds);

/// Warms up, then times `run` again and again for about `seconds`.
Timing timeRuns(const std::function<void()> &run, double seconds);

} // namespace modelc
