// The highest rates of this machine's processors, which a profile compares each kernel with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace modelc {

struct Peaks {
  /// Where the numbers come from: "measured on 4 threads".
  std::string source;
  /// By KernelWork::arithmetic.
  std::map<std::string, double> gigaflopsPerSecond;
  /// By the bytes that are read again and again, since caches hold the smaller sizes. Never empty.
  std::map<double, double> gigabytesPerSecond;

  /// The rate for the largest of those sizes that `bytes` reaches, or else for the smallest.
  double bandwidthFor(double bytes) const;
};

/// Times multiply-adds in the widest vectors, and reading up to `mostBytes`. It takes about 0.4 s.
Peaks measureCpuPeaks(int threads, double mostBytes);

/// The data sheet of the usual GPU of the first device's architecture. Nothing unless a model has
/// loaded the driver.
std::optional<Peaks> lookUpGpuPeaks();

} // namespace modelc
