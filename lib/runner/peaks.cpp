#include "runner/peaks.h"

#include "cuda/gpu_limits.h"
#include "runner/timing.h"
#include "runtime/cuda/cuda_driver.h"
#include "support/parallel.h"
#include "support/text.h"

#include <fmt/format.h>

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <ctime>
#include <memory>
#include <span>
#include <vector>

namespace modelc {
namespace {

/// The best of these counts, since other programs can only slow a round down.
constexpr int rounds = 3;
/// The largest is beyond nearly any cache.
constexpr size_t smallestBuffer = 32 << 10, largestBuffer = 256 << 20;
/// A thread looks at the clock after about this many bytes, or this many trips.
constexpr size_t bytesPerStep = 1 << 20, tripsPerStep = 10'000;

/// Keeps the compiler from dropping the work that made a value.
template <class T> void keep(const T &value) { asm volatile("" : : "r"(&value) : "memory"); }

struct MultiplyAdds {
  /// Returns how many operations it did.
  template <size_t bytes, size_t registers> [[gnu::always_inline]] size_t step() const {
    using Vector [[gnu::vector_size(bytes)]] = float;
    // Enough independent sums to hide the instruction's latency, and few enough for the registers.
    constexpr size_t chains = registers * 3 / 4;
    Vector sums[chains];
    for (size_t chain = 0; chain < chains; ++chain)
      sums[chain] = Vector{} + static_cast<float>(chain + 1);
    for (size_t trip = 0; trip < tripsPerStep; ++trip)
#pragma GCC unroll 32
      for (Vector &sum : sums)
        sum += sum * 1e-6F;
    Vector total{};
    for (const Vector &sum : sums)
      total += sum;
    keep(total);
    return tripsPerStep * chains * 2 * (bytes / sizeof(float));
  }
};

struct Reads {
  std::span<const std::byte> buffer;

  /// Returns how many bytes it read.
  template <size_t bytes, size_t> [[gnu::always_inline]] size_t step() const {
    using Vector [[gnu::vector_size(bytes)]] = uint32_t;
    // Several streams keep more loads from memory in flight than one.
    constexpr size_t streams = 4;
    const size_t length = buffer.size() / streams / bytes * bytes;
    const size_t passes = 1 + (bytesPerStep / buffer.size());
    for (size_t pass = 0; pass < passes; ++pass) {
      Vector sums[streams] = {};
      for (size_t at = 0; at < length; at += bytes)
#pragma GCC unroll 4
        for (size_t stream = 0; stream < streams; ++stream) {
          Vector loaded;
          std::memcpy(&loaded, &buffer[(stream * length) + at], bytes);
          sums[stream] ^= loaded;
        }
      keep((sums[0] ^ sums[1]) ^ (sums[2] ^ sums[3]));
    }
    return passes * streams * length;
  }
};

#ifdef __x86_64__
template <class Probe> [[gnu::target("avx512f")]] size_t stepWithAvx512(const Probe &probe) {
  return probe.template step<64, 32>();
}

template <class Probe> [[gnu::target("avx2,fma")]] size_t stepWithAvx2(const Probe &probe) {
  return probe.template step<32, 16>();
}

size_t stepWithWidestVectors(const auto &probe) {
  if (__builtin_cpu_supports("avx512f"))
    return stepWithAvx512(probe);
  return __builtin_cpu_supports("avx2") ? stepWithAvx2(probe) : probe.template step<16, 16>();
}
#else
size_t stepWithWidestVectors(const auto &probe) { return probe.template step<16, 32>(); }
#endif

/// It stands still while another program has the thread's CPU.
double threadNanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (static_cast<double>(now.tv_sec) * 1e9) + static_cast<double>(now.tv_nsec);
}

/// Of all threads together, each of which repeats the probe that `probeOf` gives for its number.
double billionsPerSecond(int threads, const auto &probeOf) {
  // Long beside the time to start the threads, so that they compete for the memory throughout.
  const double roundMs = 5 + threads;
  double best = 0;
  for (int round = 0; round < rounds; ++round) {
    std::atomic<double> total = 0;
    const Stopwatch stopwatch;
    parallelFor(threads, threads, [&](size_t thread) {
      const double start = threadNanoseconds();
      size_t done = 0;
      do {
        done += stepWithWidestVectors(probeOf(thread));
      } while (stopwatch.milliseconds() < roundMs);
      total += static_cast<double>(done) / (threadNanoseconds() - start);
    });
    best = std::max(best, total.load());
  }
  return best;
}

/// 90 for sm_90.
std::optional<int> architectureOfGpu() {
  using runtime::CudaDriver;
  const std::unique_ptr<void, int (*)(void *)> driver(
      dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), dlclose);
  if (!driver)
    return std::nullopt;
  const auto getDevice =
      reinterpret_cast<decltype(CudaDriver::cuDeviceGet)>(dlsym(driver.get(), "cuDeviceGet"));
  const auto getAttribute = reinterpret_cast<decltype(CudaDriver::cuDeviceGetAttribute)>(
      dlsym(driver.get(), "cuDeviceGetAttribute"));
  int device = 0, major = 0, minor = 0;
  if (!getDevice || !getAttribute || getDevice(&device, 0) != 0 ||
      getAttribute(&major, runtime::cudaComputeCapabilityMajor, device) != 0 ||
      getAttribute(&minor, runtime::cudaComputeCapabilityMinor, device) != 0)
    return std::nullopt;
  return (10 * major) + minor;
}

} // namespace

double Peaks::bandwidthFor(double bytes) const {
  const auto larger = gigabytesPerSecond.upper_bound(bytes);
  return (larger == gigabytesPerSecond.begin() ? larger : std::prev(larger))->second;
}

Peaks measureCpuPeaks(int threads, double mostBytes) {
  threads = std::min(threads, availableCpus());
  Peaks peaks{"measured on " + counted(threads, "thread", "threads")};
  peaks.gigaflopsPerSecond["fp32"] =
      billionsPerSecond(threads, [](size_t) { return MultiplyAdds{}; });

  constexpr size_t lineBytes = 64;
  const size_t smallest = smallestBuffer * threads;
  const auto largest = static_cast<size_t>(std::min<double>(mostBytes, largestBuffer));
  // Not zeros, which the system might serve from one page.
  const std::vector<std::byte> buffer(std::max(smallest, largest) + lineBytes, std::byte{1});
  const std::span aligned =
      std::span(buffer).subspan(-reinterpret_cast<uintptr_t>(buffer.data()) % lineBytes);
  for (size_t bytes = smallest; bytes <= aligned.size(); bytes *= 2)
    peaks.gigabytesPerSecond[static_cast<double>(bytes)] =
        billionsPerSecond(threads, [&](size_t thread) {
          return Reads{aligned.subspan(thread * (bytes / threads), bytes / threads)};
        });
  return peaks;
}

std::optional<Peaks> lookUpGpuPeaks() {
  return architectureOfGpu().transform([](int architecture) {
    const cuda::GpuModel &gpu = cuda::usualGpuOf(architecture);
    const double halves = 1e3 * gpu.float16Teraflops;
    return Peaks{fmt::format("from the data sheet of the {}", gpu.name),
                 {{"fp32", 1e3 * gpu.float32Teraflops},
                  {"tf32", halves / 2},
                  {"fp16", halves},
                  {"bf16", halves},
                  {"int8", halves * 2}},
                 {{0, gpu.gigabytesPerSecond}}};
  });
}

} // namespace modelc
