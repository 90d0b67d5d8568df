#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "cpu/schedules.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "schedule/point.h"

#include <algorithm>
#include <bit>

namespace modelc::cpu {
namespace {

/// Windows of up to 5×5 are unrolled, so that their loads have constant displacements.
constexpr int64_t maxUnrolledWindow = 25;
/// Pointwise work that takes this many cycles is a chain that waits for itself.
constexpr int64_t cyclesOfLongChain = 10;
/// A longer last axis is cut into pieces, so that threads can share it.
constexpr int64_t pieceLength = 4096;
/// More copies than this, each stored lane by lane, take seconds to compile.
constexpr size_t mostScatteredStores = 4;
/// The most loads in a loop's body that fetch a single lane. More would only make it long.
constexpr int64_t mostLaneLoads = 320;

bool isSmallWindow(const FusedKernel &kernel) {
  const Expr steps = product(extentsOf(kernel.reduced));
  return steps.isConstant() && *steps.asInteger() <= maxUnrolledWindow &&
         kernel.sweptStores.empty();
}

/// Turns a small window's sweeps into plain expressions.
FusedKernel unrollWindow(FusedKernel kernel) {
  const Shape window = extentsOf(kernel.reduced);
  Substitution results;
  for (const Sweep &sweep : kernel.sweeps) {
    for (const Accumulator &accumulator : sweep)
      results[accumulator.variable] = substitute(accumulator.initial, results);
    for (int64_t step = 0; step < *product(window).asInteger(); ++step) {
      const Substitution before = results;
      for (const auto &[variable, initial, next] : sweep)
        results[variable] =
            substitute(valueAt(next, kernel.reduced, unflatten(step, window)), before);
    }
  }
  kernel.sweeps.clear();
  kernel.reduced.clear();
  kernel.change([&](const Expr &e) { return substitute(e, results); });
  return kernel;
}

/// Whether vectors would only be taken apart again, into many stores of a lane each.
bool scattersWidely(const FusedKernel &kernel) {
  return kernel.stores.size() > mostScatteredStores && countOperations(kernel.expressions()) == 0 &&
         std::ranges::none_of(kernel.stores, [&](const Store &store) {
           return strideOf(store.offset, kernel.axes.back()) == 1;
         });
}

/// Few, if many tensors must be gathered lane by lane.
uint64_t mostLanes(const FusedKernel &kernel) {
  const Expr &axis = kernel.axes.back();
  const int64_t gathers =
      std::ranges::count_if(collect(kernel.expressions(), Op::Load), [&](const Expr &load) {
        return dependsOn(offsetOf(load), axis) && strideOf(offsetOf(load), axis) != 1;
      });
  return std::bit_floor<uint64_t>(
      std::max<int64_t>(mostLaneLoads / std::max<int64_t>(gathers, 1), 1));
}

int chooseLanes(const FusedKernel &kernel, VectorUnit unit) {
  if (scattersWidely(kernel))
    return 1;
  const Expr length = kernel.axes.back().extent();
  const int wide = unit.floatLanes() * vectorsInLockstep;
  const bool isLongChain = kernel.stores.size() <= 2 &&
                           collect(kernel.expressions(), Op::Load).size() <= 4 &&
                           estimateCycles(kernel.expressions()) >= cyclesOfLongChain &&
                           (provablyDivisible(length, wide) || !provably(length < 4 * wide));
  const int lanes = !kernel.sweeps.empty() || isLongChain ? wide : unit.floatLanes();
  const auto longest = static_cast<uint64_t>(length.bounds().max);
  return std::min<uint64_t>(
      {static_cast<uint64_t>(lanes), std::bit_ceil(longest), mostLanes(kernel)});
}

} // namespace

Variant scheduleLoops(const FusedKernel &given, VectorUnit unit) {
  FusedKernel kernel = isSmallWindow(given) ? unrollWindow(given) : given;
  if (kernel.axes.empty())
    kernel.axes = {axis("only", 1)};
  const Vectorizer vectorize(chooseLanes(kernel, unit), VectorStyle::Simd);

  const Exprs tests = borderTests(kernel, concat(kernel.reduced, {kernel.axes.back()}));
  const Expr isInterior = std::ranges::fold_left(tests, Expr(true), std::bit_and());
  FusedKernel interior = kernel;
  interior.change([&](const Expr &e) { return substitute(e, tests, Exprs(tests.size(), true)); });

  const Expr length = kernel.axes.back().extent();
  const Expr piece = min(length, pieceLength);
  Shape pieces = extentsOf(kernel.axes);
  pieces.back() = ceilDiv(length, pieceLength);
  const Expr cycles = ceilDiv(piece, vectorize.lanes()) * product(extentsOf(kernel.reduced)) *
                      estimateCycles(kernel.expressions());

  KernelBuilder b(given.sweeps.empty() ? "map" : "reduce");
  forEachInParallel(b, pieces, cycles, [&](const Indices &outer) {
    const Expr start = outer.back() * pieceLength;
    const Expr count = (length % pieceLength).is(0) ? pieceLength : min(piece, length - start);
    const auto run = [&](const FusedKernel &version) {
      forEachVector(b, vectorize, count, [&](const Expr &position, const Expr &active) {
        Indices point = outer;
        point.back() = start + position;
        computePoint(b, vectorize, version, point, active);
      });
    };
    b.when(
        valueAt(isInterior, kernel.axes, outer), [&] { run(interior); }, [&] { run(kernel); });
  });
  return b.finish(expandMath);
}

} // namespace modelc::cpu
