#include "cuda/schedules/access.h"
#include "cuda/schedules/loops.h"
#include "fusion/layout.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/kernel_builder.h"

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
Exprs loadsAlong(const Loops &loops, const Expr &axis, const Expr &last) {
  Exprs loads = collect(loops.expressions(), Op::Load);
  std::erase_if(loads, [&](const Expr &load) {
    // A constant will be rearranged to suit the stores.
    return isRearrangeable(load) || offsetOf(load).readsMemory() ||
           predicateOf(load).readsMemory() || strideOf(offsetOf(load), axis) != 1 ||
           !dependsOn(offsetOf(load), last) || strideOf(offsetOf(load), last) == 1;
  });
  loads.resize(std::min(loads.size(), mostTiles));
  return loads;
}

/// The first axis that some loads are contiguous along, while the stores are along the last.
std::optional<size_t> transposedAxis(const Loops &loops) {
  const auto isShort = [](const Expr &axis) { return provably(axis.extent() < shortestAxis); };
  if (!loops.reductions.empty() || !loops.innerStores.empty() || loops.axes.size() < 2 ||
      isShort(loops.axes.back()))
    return std::nullopt;
  for (size_t i = 0; i + 1 < loops.axes.size(); ++i)
    if (!isShort(loops.axes[i]) && !loadsAlong(loops, loops.axes[i], loops.axes.back()).empty())
      return i;
  return std::nullopt;
}

} // namespace

bool transposes(const Loops &loops) { return transposedAxis(loops).has_value(); }

Launch buildTranspose(const Loops &loops) {
  const size_t other = transposedAxis(loops).value();
  const Exprs loads = loadsAlong(loops, loops.axes[other], loops.axes.back());
  KernelBuilder b("transpose", VectorStyle::AlignedAccesses);
  const Expr thread = b.threads(warpsPerBlock * warpSize);
  Shape grid = extentsOf(loops.axes);
  for (Expr *extent : {&grid[other], &grid.back()})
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
          point[other] = corner[other] * side + across;
          point.back() = corner.back() * side + along;
          action(point,
                 (point[other] < loops.axes[other].extent()) &
                     (point.back() < loops.axes.back().extent()),
                 across, along);
        },
        LoopKind::Unrolled);
  };

  Values tiles;
  Exprs tileElements;
  // An odd number of words in each row puts a column into different banks.
  const auto pitchOf = [](const Expr &load) {
    return side + std::max<int64_t>(4 / byteSize(load.dtype()), 1);
  };
  for (const Expr &load : loads) {
    tiles.push_back(
        b.local("tile", load.dtype(), side * pitchOf(load), LocalBuffer::Space::Shared));
    tileElements.push_back(variable(tiles.back().name(), load.dtype()));
  }
  forEachElement(
      false, [&](const Indices &point, const Expr &inside, const Expr &across, const Expr &along) {
        for (size_t i = 0; i < loads.size(); ++i)
          b.write({{tiles[i], along * pitchOf(loads[i]) + across,
                    valueAt(loads[i], loops.axes, point, inside)}});
      });
  b.barrier();

  Loops writing = loops;
  writing.change([&](const Expr &e) { return substitute(e, loads, tileElements); });
  forEachElement(
      true, [&](Indices point, const Expr &inside, const Expr &across, const Expr &along) {
        for (size_t i = 0; i < loads.size(); ++i)
          point.push_back(tiles[i].at(along * pitchOf(loads[i]) + across));
        b.when(inside,
               [&] { b.write(storesAt(writing.stores, concat(loops.axes, tileElements), point)); });
      });
  return b.finish();
}

} // namespace modelc::cuda
