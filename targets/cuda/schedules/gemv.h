// One row times weights, as in decoding. A block keeps the row in shared memory, and teams of its
// threads stream the columns of the weights past it, 16 bytes at a time.
#pragma once

#include "cuda/schedules/packed_integers.h"
#include "schedule/recipe.h"

namespace modelc::cuda {

inline constexpr int64_t threadsOfGemv = 256;

/// Products of the same rows by static weights, which packWeights() has made K-major.
class Gemv {
public:
  /// A thread does the epilogues of one column in their order.
  Gemv(std::vector<Gemm> products, Precision precision);

  /// Whether it multiplies floats by one static matrix of weights.
  static bool takes(const Gemm &gemm);
  /// The most shared memory that it needs.
  static int64_t sharedBytesFor(const Gemm &gemm);

  bool unpacksWeights() const { return !integers.empty(); }
  int64_t columnCount() const;
  int64_t runCount() const { return *products[0].depth().asInteger() / runLength; }

  std::vector<Gemm> products;
  /// For each product; none unless all have them.
  std::vector<PackedIntegers> integers;
  /// How many weights a thread loads at a time.
  int runLength;
};

struct GemvConfig {
  /// Threads that share the sums of some columns, and how many those are.
  int64_t team;
  int64_t columns;
};

std::string toString(const GemvConfig &config);

Candidates<GemvConfig> candidates(const Gemv &gemv, const Machine &gpu);

/// Sets the kernel's grid, and returns how many blocks it has. `prologue` runs in each block before
/// the row is read, while the first weights are on their way.
Expr emitGemv(KernelBuilder &b, const Expr &thread, const Gemv &gemv, const GemvConfig &config,
              const Machine &gpu, const Unaligned &unaligned, const KernelBuilder::Body &prologue);

Launch buildGemv(const Gemv &gemv, const GemvConfig &config, const Machine &gpu,
                 const Unaligned &unaligned);

/// A product as a reduction for each result. Rows come last, so that they share a line of weights.
Loops asDotProducts(const Gemm &gemm);

} // namespace modelc::cuda
