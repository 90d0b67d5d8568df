#include "cuda/gpu_limits.h"

#include "support/arithmetic.h"

#include <algorithm>
#include <array>

namespace modelc::cuda {
namespace {

struct Limits {
  int architecture;
  GpuModel usual;
  // The rest are for each multiprocessor.
  int64_t warps;
  int64_t blocks;
  int64_t sharedKibibytes;
};

constexpr auto knownLimits = std::to_array<Limits>({
    {70, {"V100", 80, 900, 15.7, 125}, 64, 32, 96},
    {75, {"T4", 40, 320, 8.1, 65}, 32, 16, 64},
    {80, {"A100 80GB", 108, 2039, 19.5, 312}, 64, 32, 164},
    {86, {"A40", 84, 696, 37.4, 150}, 48, 16, 100},
    {87, {"Jetson AGX Orin", 16, 205, 5.3, 43}, 48, 16, 164},
    {89, {"L40S", 142, 864, 91.6, 362}, 48, 24, 100},
    {90, {"H100 SXM", 132, 3350, 67, 989}, 64, 32, 228},
    {100, {"B200", 148, 8000, 75, 2250}, 64, 32, 228},
    {110, {"Jetson AGX Thor", 20, 273, 8, 258}, 48, 24, 228},
    {120, {"RTX 5090", 170, 1792, 105, 209}, 48, 24, 100},
});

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
    {{"multiplyInt8", DType::Int8, DType::Int8, DType::Int32, 32}, 75},
    {{"multiplyUInt8", DType::UInt8, DType::Int8, DType::Int32, 32}, 75},
});

constexpr int64_t cacheLineBytes = 128;

/// The shared memory that a block can have on every GPU that runs code for this architecture. That
/// includes all later ones, of which some have less.
int64_t sharedBytesFrom(int architecture) {
  return (architecture >= 80 ? 99 : architecture >= 70 ? 64 : 48) << 10;
}

} // namespace

const GpuModel &usualGpuOf(int architecture) { return limitsOf(architecture).usual; }

Machine describeGpu(int oldestArchitecture, int newestArchitecture) {
  const Limits &newest = limitsOf(newestArchitecture);
  Machine gpu{.caches = {.lineBytes = cacheLineBytes,
                         .localBytes = sharedBytesFrom(oldestArchitecture),
                         .processorBytes = newest.sharedKibibytes << 10},
              .processors = newest.usual.multiprocessors,
              .architecture = newestArchitecture};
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
