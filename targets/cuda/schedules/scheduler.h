#pragma once

#include "cuda/schedules/access.h"
#include "cuda/schedules/operands.h"
#include "kernel/kernel.h"

namespace modelc::cuda {

/// Chooses the schedule of each kernel in a region, and its variants.
class KernelScheduler {
public:
  /// Tensors on the region's `boundary` may be the caller's, and so less aligned than the arena.
  KernelScheduler(const Options &options, const Unaligned &boundary, bool isStraightLine)
      : options(options), boundary(boundary), operands(isStraightLine) {}

  /// The calls that prepare the kernel's operands, and then its own.
  std::vector<Call> operator()(const FusedKernel &kernel);

private:
  /// A schedule, for the sizes where its guard holds.
  struct Alternative {
    Expr guard;
    std::function<Variant(const Unaligned &)> build;
  };
  using Alternatives = std::vector<Alternative>;

  Alternatives alternativesFor(const FusedKernel &kernel);
  Alternatives forProduct(const FusedKernel &kernel, Gemm gemm);
  static Alternative forLoops(const FusedKernel &kernel);
  std::vector<Variant> variantsOf(const Alternatives &alternatives) const;

  const Options &options;
  const Unaligned &boundary;
  Operands operands;
};

} // namespace modelc::cuda
