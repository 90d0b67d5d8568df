#include "runner/rates.h"

namespace modelc {
namespace {

/// A shorter call is mostly the cost of waking threads, or of a launch and the wait for it.
constexpr double shortestCpuCallMs = 0.002, shortestGpuCallMs = 0.02;

bool isTimedWell(const KernelProfile &kernel) {
  const double shortest = kernel.work.isOnGpu ? shortestGpuCallMs : shortestCpuCallMs;
  return kernel.calls > 0 && !kernel.includesCopy &&
         kernel.milliseconds >= shortest * static_cast<double>(kernel.calls);
}

const std::optional<Peaks> &peaksFor(const KernelProfile &kernel, const Profile &profile) {
  return kernel.work.isOnGpu ? profile.gpuPeaks : profile.cpuPeaks;
}

Rate rateOf(const KernelProfile &kernel, double amountPerCall,
            std::optional<double> nanosecondsAtPeak) {
  const auto calls = static_cast<double>(kernel.calls);
  return {amountPerCall * calls, kernel.milliseconds,
          nanosecondsAtPeak.transform([&](double each) { return each * calls / 1e6; })};
}

} // namespace

std::optional<double> Rate::shareOfPeak() const {
  return leastMilliseconds.transform([&](double least) { return least / milliseconds; });
}

Rate &Rate::operator+=(const Rate &other) {
  amount += other.amount;
  milliseconds += other.milliseconds;
  leastMilliseconds = leastMilliseconds && other.leastMilliseconds
                          ? std::optional(*leastMilliseconds + *other.leastMilliseconds)
                          : std::nullopt;
  return *this;
}

std::optional<Rate> arithmeticRate(const KernelProfile &kernel, const Profile &profile) {
  const KernelWork &work = kernel.work;
  if (!work.isProduct || work.flops.value_or(0) <= 0 || !isTimedWell(kernel))
    return std::nullopt;
  const std::optional<Peaks> &peaks = peaksFor(kernel, profile);
  if (!peaks || !peaks->gigaflopsPerSecond.contains(work.arithmetic))
    return rateOf(kernel, *work.flops, std::nullopt);
  return rateOf(kernel, *work.flops, *work.flops / peaks->gigaflopsPerSecond.at(work.arithmetic));
}

std::optional<Rate> memoryRate(const KernelProfile &kernel, const Profile &profile) {
  const KernelWork &work = kernel.work;
  if (work.touchesOnlyPart || work.bytes.value_or(0) <= 0 || !isTimedWell(kernel))
    return std::nullopt;
  return rateOf(kernel, *work.bytes, peaksFor(kernel, profile).transform([&](const Peaks &peaks) {
    // All other weights pass through the caches between two uses of these, unless it is in a loop.
    // Its other tensors may well be in the smallest cache that holds them.
    const double weightsInUse = kernel.calls > 1 ? work.weightBytes : profile.weightsBytes;
    const double others = *work.bytes - work.weightBytes;
    return (work.weightBytes / peaks.bandwidthFor(weightsInUse)) +
           (others / peaks.bandwidthFor(others));
  }));
}

} // namespace modelc
