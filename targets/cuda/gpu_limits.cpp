#include "cuda/gpu_limits.h"

#include "support/arithmetic.h"

#include <algorithm>
#include <array>

namespace modelc::cuda {
namespace {

struct Limits {
  int architecture;
  int multiprocessors;
  // The rest are for each multiprocessor.
  int64_t warps;
  int64_t blocks;
  int64_t sharedKibibytes;
};

constexpr auto knownLimits = std::to_array<Limits>({{70, 80, 64, 32, 96},
                                                    {75, 40, 32, 16, 64},
                                                    {80, 108, 64, 32, 164},
                                                    {86, 84, 48, 16, 100},
                                                    {87, 16, 48, 16, 164},
                                                    {89, 142, 48, 24, 100},
                                                    {90, 132, 64, 32, 228},
                                                    {100, 148, 64, 32, 228},
                                                    {110, 20, 48, 24, 228},
                                                    {120, 170, 48, 24, 100}});

/// An architecture that is not listed is taken to be like the one before it.
const Limits &limitsOf(int architecture) {
  const auto *after =
      std::ranges::upper_bound(knownLimits, architecture, {}, &Limits::architecture);
  return after == knownLimits.begin() ? *after : after[-1];
}

struct Mma {
  DotInstruction instruction;
  int firstArchitecture;
};

constexpr auto tensorCores = std::to_array<Mma>({
    {{"multiplyFloat16", DType::Float16, DType::Float16, DType::Float32, 16, Precision::Fp16}, 75},
    {{"multiplyBFloat16", DType::BFloat16, DType::BFloat16, DType::Float32, 16, Precision::Bf16},
     80},
    {{"multiplyTf32", DType::Float32, DType::Float32, DType::Float32, 8, Precision::Tf32}, 80},
});

constexpr int64_t cacheLineBytes = 128;

} // namespace

Machine describeGpu(int oldestArchitecture, int newestArchitecture) {
  Machine gpu{.caches = {.lineBytes = cacheLineBytes, .localBytes = mostSharedBytes},
              .processors = limitsOf(newestArchitecture).multiprocessors};
  for (const auto &[instruction, firstArchitecture] : tensorCores)
    if (firstArchitecture <= oldestArchitecture)
      gpu.dots.push_back(instruction);
  return gpu;
}

int firstArchitectureWith(Precision precision) {
  for (const auto &[instruction, firstArchitecture] : tensorCores)
    if (precision != Precision::Fp32 && instruction.precision == precision)
      return firstArchitecture;
  return 0;
}

bool isTensorCoreInstruction(std::string_view function) {
  return std::ranges::contains(tensorCores, function,
                               [](const Mma &mma) { return mma.instruction.name; });
}

double occupancyOf(int architecture, int64_t threads, int64_t registers, int64_t sharedBytes) {
  // A multiprocessor has four quarters, each with registers of its own that warps take in units.
  constexpr int64_t quarters = 4, registersPerQuarter = 16384, registerUnit = 256, lanes = 32;
  const Limits &limits = limitsOf(architecture);
  const int64_t warps = divideCeil(threads, lanes);
  const int64_t warpsByRegisters = registersPerQuarter /
                                   alignTo(std::max<int64_t>(registers, 1) * lanes, registerUnit) *
                                   quarters;
  // From sm_80 on, the driver adds a kibibyte to each block.
  const int64_t blockBytes =
      architecture >= 80 ? alignTo(sharedBytes + 1024, 128) : alignTo(sharedBytes, 256);
  const int64_t blocks =
      std::min({limits.blocks, limits.warps / warps, warpsByRegisters / warps,
                (limits.sharedKibibytes << 10) / std::max<int64_t>(blockBytes, 1)});
  return static_cast<double>(blocks * warps) / static_cast<double>(limits.warps);
}

} // namespace modelc::cuda
