#include "cuda/schedules/scheduler.h"

#include "cuda/gpu_limits.h"
#include "cuda/schedules/attention.h"
#include "cuda/schedules/schedules.h"
#include "cuda/schedules/tiling.h"
#include "fusion/cost.h"
#include "fusion/precision.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// With fewer rows, a tile would be nearly all padding.
constexpr int64_t fewestTiledRows = 4;
/// A dynamic number of rows gets one tiling for a short sentence or a single image, and one for
/// many times that.
constexpr int64_t fewDynamicRows = 128;
constexpr int64_t manyTimes = 16;
/// A reduction this long, with fewer results than this, needs more threads than it has results.
constexpr int64_t longReduction = 256;
constexpr int64_t fewResults = 4096;
/// A kernel's parameters may take 4 kB on every architecture.
constexpr size_t mostLaunchArguments = 512;

/// Fusion bounds the tensors of a kernel, but one size may depend on any number of dimensions.
void checkArguments(const Call &call) {
  for (const Variant &variant : call.variants) {
    const Kernel &kernel = variant.kernel;
    const size_t count = kernel.inputs.size() + kernel.outputs.size() + kernel.symbols.size() +
                         (kernel.checksIndices ? 2 : 0) + (kernel.hasCounters() ? 1 : 0);
    if (count > mostLaunchArguments)
      throw modelError("node '{}' ({}) needs {} tensors and sizes, but a GPU kernel takes only {}",
                       printable(call.origins.back().name), call.origins.back().opType, count,
                       mostLaunchArguments)
          .withNote("fix some dynamic dimensions with --dim or --shape, or move the node to the "
                    "CPU with --place");
  }
}

bool needsMoreThreads(const FusedKernel &kernel) {
  const auto isAssociative = [](const Sweep &sweep) {
    return std::ranges::all_of(sweep, &Accumulator::isAssociative);
  };
  return !kernel.isSerial && provably(product(extentsOf(kernel.reduced)) >= longReduction) &&
         provably(product(extentsOf(kernel.axes)) < fewResults) &&
         std::ranges::all_of(kernel.sweeps, isAssociative);
}

/// The product as a sweep for each result. Rows come last, so that they share a line of weights.
FusedKernel asSweeps(const FusedKernel &kernel, const Gemm &gemm) {
  return coalesceAxes(
      {.axes = concat(gemm.batches, {gemm.column}, gemm.rows),
       .reduced = gemm.reduced,
       .sweeps = {{Accumulator::of(Op::Add, gemm.lhs * gemm.rhs, gemm.result.name())}},
       .stores = kernel.stores});
}

/// A size to tile for. The tiling then serves for up to `mostRows`.
struct Regime {
  ProductSize size;
  std::optional<int64_t> mostRows;
};

std::vector<Regime> regimesOf(const Gemm &gemm) {
  const Expr rows = gemm.rowCount();
  ProductSize size{estimate(gemm.batchCount()), estimate(rows), estimate(gemm.columnCount()),
                   estimate(gemm.depth()),
                   (gemm.batchCount() * gemm.columnCount() * gemm.depth()).isConstant()};
  if (!size.isExact || rows.isConstant())
    return {{size, rows.asInteger()}};
  size.rows = std::min(std::max(estimate(rows, 1), fewDynamicRows), rows.bounds().max);
  ProductSize many = size;
  many.rows = std::min(size.rows * manyTimes, rows.bounds().max);
  many.isExact = false;
  return {{size, 2 * size.rows}, {many, std::nullopt}};
}

TiledProduct tiled(const FusedKernel &kernel, const Gemm &gemm, Regime regime, Precision precision,
                   const Options &options) {
  const Tiling tiling =
      chooseTiling(regime.size, precision, multiprocessorsOf(options.newestArchitecture));
  TiledProduct product{kernelName(kernel, gemm), gemm, kernel.stores, tiling};
  if (tiling.splits > 1) {
    regime.size.rows = regime.mostRows.value();
    product.partialSums = {
        kernel.stores.front().buffer.name() + ".partial",
        gemm.result.dtype(),
        {regime.size.tileCount(tiling), tiling.splits, tiling.rows * tiling.columns}};
  }
  return product;
}

} // namespace

std::vector<Call> KernelScheduler::operator()(const FusedKernel &kernel) {
  operands.beginFor(kernel);
  Call own{variantsOf(alternativesFor(kernel)), kernel.origins, kernel.flops()};
  for (const FusedKernel &feeder : kernel.feeders)
    own.flops = own.flops + feeder.flops();
  std::vector<Call> calls;
  for (const FusedKernel &preparation : operands.takeKernels())
    calls.push_back({variantsOf({forLoops(preparation)}), kernel.origins, preparation.flops()});
  calls.push_back(std::move(own));
  std::ranges::for_each(calls, checkArguments);
  return calls;
}

KernelScheduler::Alternatives KernelScheduler::alternativesFor(const FusedKernel &kernel) {
  if (!kernel.feeders.empty())
    return {{true, std::bind_front(scheduleAttention, Attention(kernel, options, operands))}};
  if (const std::optional<Gemm> gemm = asGemm(kernel))
    return forProduct(kernel, *gemm);
  return {forLoops(kernel)};
}

KernelScheduler::Alternatives KernelScheduler::forProduct(const FusedKernel &kernel, Gemm gemm) {
  const Precision precision = precisionOf(kernel, options);
  const Expr hasFewRows = gemm.rowCount() < fewestTiledRows;
  if (provably(hasFewRows) && (!gemm.constantPartOfRhs() || gemm.depth().is(1)))
    return {forLoops(kernel)};
  const bool usesTensorCores = precision != Precision::Fp32 && !provably(hasFewRows);
  if (usesTensorCores && kernel.conv && !gemm.isSwapped)
    operands.packImage(gemm, *kernel.conv, precision);
  const bool hasPlainWeights = gemm.constantPartOfRhs() == gemm.rhs;

  Alternatives alternatives;
  const std::optional<Matrix> weights = operands.packWeights(gemm, precision);
  if (!gemm.depth().is(1) && (weights || provably(hasFewRows)))
    alternatives.push_back(
        {hasFewRows, std::bind_front(scheduleRows, asSweeps(kernel, gemm), "gemv")});
  if (provably(hasFewRows))
    return alternatives;

  std::function<Variant(const TiledProduct &, const Unaligned &)> schedule = scheduleGemm;
  if (usesTensorCores)
    schedule = [precision, lhs = operands.forTensorCores(Matrix::lhsOf(gemm), precision),
                rhs = weights && hasPlainWeights
                          ? *weights
                          : operands.forTensorCores(Matrix::rhsOf(gemm), precision)](
                   const TiledProduct &product, const Unaligned &unaligned) {
      return scheduleTensorGemm(product, lhs, rhs, precision, unaligned);
    };
  for (const Regime &regime : regimesOf(gemm))
    alternatives.push_back({regime.mostRows ? gemm.rowCount() <= *regime.mostRows : true,
                            [schedule, product = tiled(kernel, gemm, regime, precision, options)](
                                const Unaligned &unaligned) {
                              Variant variant = schedule(product, unaligned);
                              variant.kernel.tiling = product.tiling;
                              return variant;
                            }});
  return alternatives;
}

KernelScheduler::Alternative KernelScheduler::forLoops(const FusedKernel &kernel) {
  if (const FusedKernel rows = coalesceAxes(kernel);
      sweepsAlongRows(rows) || needsMoreThreads(rows))
    return {true, std::bind_front(scheduleRows, rows, "rows")};
  const FusedKernel loops = prepareLoops(kernel);
  if (std::optional<Variant> transpose = scheduleTranspose(loops))
    return {true, [variant = std::move(*transpose)](const Unaligned &) { return variant; }};
  const bool isDepthwise = kernel.conv && kernel.conv->groups > 1;
  return {true, std::bind_front(scheduleThreads, loops,
                                isDepthwise            ? "depthwise"
                                : loops.sweeps.empty() ? "map"
                                                       : "reduce")};
}

std::vector<Variant> KernelScheduler::variantsOf(const Alternatives &alternatives) const {
  std::vector<Variant> variants;
  for (const auto &[guard, build] : alternatives) {
    if (guard.is(0))
      continue;
    Variant &wide = variants.emplace_back(build({}));
    wide.guard = guard;
    Unaligned exposed;
    for (const Value &tensor : concat(wide.inputs, wide.outputs))
      if (boundary.contains(tensor))
        exposed.insert(tensor);
    if (!guard.is(1)) {
      wide.alignment = exposed.empty() ? 1 : wideAccessBytes;
      continue;
    }
    if (!exposed.empty()) {
      if (Variant narrow = build(exposed); toString(narrow.kernel) != toString(wide.kernel)) {
        wide.alignment = wideAccessBytes;
        variants.push_back(std::move(narrow));
      }
    }
    break;
  }
  return variants;
}

} // namespace modelc::cuda
