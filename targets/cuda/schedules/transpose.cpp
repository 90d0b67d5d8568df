#include "cuda/schedules/schedules.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// A warp reads a row of the square tile, and writes a column.
constexpr int64_t side = warpSize;
constexpr int64_t warpsPerBlock = 8;
/// Along a shorter axis, a warp's strided accesses use most of each sector anyway.
constexpr int64_t shortestAxis = 8;
/// Each takes up to 8.25 kB of shared memory.
constexpr size_t mostTiles = 4;

/// The loads that are contiguous along `axis` and jump along `last`.
Exprs loadsAlong(const FusedKernel &kernel, const Expr &axis, const Expr &last) {
  Exprs loads = collect(kernel.expressions(), Op::Load);
  std::erase_if(loads, [&](const Expr &load) {
    return offsetOf(load).readsMemory() || predicateOf(load).readsMemory() ||
           strideOf(offsetOf(load), axis) != 1 || !dependsOn(offsetOf(load), last) ||
           strideOf(offsetOf(load), last) == 1;
  });
  loads.resize(std::min(loads.size(), mostTiles));
  return loads;
}

Variant turn(const FusedKernel &kernel, size_t turned, const Exprs &loads) {
  KernelBuilder b("transpose", HalfCasts::Native);
  const Expr thread = b.threads(warpsPerBlock * warpSize);
  Shape grid = extentsOf(kernel.axes);
  for (Expr *extent : {&grid[turned], &grid.back()})
    *extent = ceilDiv(*extent, side);
  Indices corner = unflatten(b.tasks(product(grid)), grid);
  for (Expr &index : corner)
    index = b.let("block", index);

  // Calls `action(point, inside, across, along)` on this thread's elements of the tile.
  const auto forEachElement = [&](bool isWriting, const auto &action) {
    b.loop(
        "round", side / warpsPerBlock,
        [&](const Expr &round) {
          const Expr fast = thread % side, slow = round * warpsPerBlock + thread / side;
          const Expr across = isWriting ? slow : fast, along = isWriting ? fast : slow;
          Indices point = corner;
          point[turned] = corner[turned] * side + across;
          point.back() = corner.back() * side + along;
          action(point,
                 (point[turned] < kernel.axes[turned].extent()) &
                     (point.back() < kernel.axes.back().extent()),
                 across, along);
        },
        LoopKind::Unrolled);
  };

  Values tiles;
  Exprs turnedValues;
  // An odd number of words in each row puts a column into different banks.
  const auto pitchOf = [](const Expr &load) {
    return side + std::max<int64_t>(4 / byteSize(load.dtype()), 1);
  };
  for (const Expr &load : loads) {
    tiles.push_back(
        b.local("tile", load.dtype(), side * pitchOf(load), LocalBuffer::Space::Shared));
    turnedValues.push_back(variable(tiles.back().name(), load.dtype()));
  }
  forEachElement(
      false, [&](const Indices &point, const Expr &inside, const Expr &across, const Expr &along) {
        for (size_t i = 0; i < loads.size(); ++i)
          b.write({{tiles[i], along * pitchOf(loads[i]) + across,
                    valueAt(loads[i], kernel.axes, point, inside)}});
      });
  b.barrier();

  FusedKernel writing = kernel;
  writing.change([&](const Expr &e) { return substitute(e, loads, turnedValues); });
  forEachElement(true,
                 [&](Indices point, const Expr &inside, const Expr &across, const Expr &along) {
                   for (size_t i = 0; i < loads.size(); ++i)
                     point.push_back(tiles[i].at(along * pitchOf(loads[i]) + across));
                   b.when(inside, [&] {
                     b.write(storesAt(writing.stores, concat(kernel.axes, turnedValues), point));
                   });
                 });
  return b.finish();
}

} // namespace

std::optional<Variant> scheduleTranspose(const FusedKernel &kernel) {
  const auto isShort = [](const Expr &axis) { return provably(axis.extent() < shortestAxis); };
  if (!kernel.sweeps.empty() || !kernel.sweptStores.empty() || kernel.axes.size() < 2 ||
      isShort(kernel.axes.back()))
    return std::nullopt;
  for (size_t i = 0; i + 1 < kernel.axes.size(); ++i)
    if (const Exprs loads = loadsAlong(kernel, kernel.axes[i], kernel.axes.back());
        !loads.empty() && !isShort(kernel.axes[i]))
      return turn(kernel, i, loads);
  return std::nullopt;
}

} // namespace modelc::cuda
