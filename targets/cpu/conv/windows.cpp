#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "cpu/schedules.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

/// A window's row is unrolled, and beyond this the code would be long for no gain.
constexpr int64_t widestWindow = 7;
/// Enough sums at once to keep two FMA units busy.
constexpr int64_t mostPixelsPerBlock = 8;

class WindowSchedule {
public:
  WindowSchedule(const FusedKernel &kernel, VectorUnit unit)
      : kernel(kernel), sum(kernel.sweeps[0][0]), vectorize(unit.floatLanes(), VectorStyle::Simd),
        rowTests(
            borderTests(kernel, {kernel.reduced[1], kernel.axes.end()[-2], kernel.axes.back()})),
        b("windows") {}

  /// The blocks at both ends are emitted apart, so that every test of a column's padding folds.
  Variant build() && {
    const Shape extents = extentsOf(kernel.axes);
    const int64_t width = *extents.end()[-2].asInteger();
    const int64_t blocks = (width + mostPixelsPerBlock - 1) / mostPixelsPerBlock;
    const int64_t pixels = (width + blocks - 1) / blocks, lastStart = (blocks - 1) * pixels;
    const Expr cycles =
        width * ceilDiv(extents.back(), vectorize.lanes()) * product(extentsOf(kernel.reduced));
    forEachInParallel(b, {extents.begin(), extents.end() - 2}, cycles, [&](const Indices &row) {
      if (blocks > 1)
        emitBlock(row, 0, pixels);
      b.loop("block", blocks - 2,
             [&](const Expr &block) { emitBlock(row, (block + 1) * pixels, pixels); });
      emitBlock(row, lastStart, width - lastStart);
    });
    return b.finish(expandMath);
  }

private:
  void emitBlock(const Indices &row, const Expr &start, int64_t pixels) {
    forEachVector(
        b, vectorize, kernel.axes.back().extent(), [&](const Expr &channel, const Expr &active) {
          const Exprs names = concat(kernel.axes, {sum.variable});
          Exprs sums;
          std::vector<Exprs> meanings;
          for (int64_t p = 0; p < pixels; ++p) {
            sums.push_back(b.declare("acc", vectorize(sum.initial)));
            meanings.push_back(
                concat(row, {start + p, channel, extract(sums.back(), vectorize.lane())}));
          }
          b.loop("line", kernel.reduced[0].extent(), [&](const Expr &line) {
            const auto addLine = [&](const Expr &next) {
              for (int64_t tap = 0; tap < *kernel.reduced[1].extent().asInteger(); ++tap) {
                Exprs updates;
                for (const Exprs &pixel : meanings)
                  updates.push_back(vectorize(valueAt(next, concat(names, kernel.reduced),
                                                      concat(pixel, {line, tap}), active)));
                b.assign(sums, std::move(updates));
              }
            };
            const Expr isInside = std::ranges::fold_left(rowTests, Expr(true), std::bit_and());
            b.when(
                valueAt(isInside, concat(names, kernel.reduced), concat(meanings[0], {line, 0})),
                [&] { addLine(substitute(sum.next, rowTests, Exprs(rowTests.size(), true))); },
                [&] { addLine(sum.next); });
          });

          Stores stores;
          for (int64_t p = 0; p < pixels; ++p) {
            stores = concat(std::move(stores),
                            vectorize(storesAt(kernel.stores, names, meanings[p], active)));
            if ((p + 1) % vectorsInLockstep == 0 || p + 1 == pixels)
              b.write(std::exchange(stores, {}));
          }
        });
  }

  const FusedKernel &kernel;
  const Accumulator &sum;
  Vectorizer vectorize;
  /// Those that hold or fail for a whole line of the window.
  Exprs rowTests;
  KernelBuilder b;
};

} // namespace

std::optional<Variant> scheduleWindows(const FusedKernel &kernel, VectorUnit unit) {
  if (kernel.isSerial || kernel.axes.size() < 2 || kernel.reduced.size() != 2 ||
      kernel.sweeps.size() != 1 || kernel.sweeps[0].size() != 1 ||
      !kernel.sweeps[0][0].isAssociative() || !kernel.sweptStores.empty())
    return std::nullopt;
  const auto isSmall = [](const Expr &axis) {
    return axis.extent().isConstant() && provably(axis.extent() <= widestWindow);
  };
  const Expr &channel = kernel.axes.back();
  const auto isDenseAlongChannels = [&](const Expr &load) {
    return !dependsOn(load, channel) || strideOf(offsetOf(load), channel) == 1;
  };
  if (!std::ranges::all_of(kernel.reduced, isSmall) ||
      !kernel.axes.end()[-2].extent().isConstant() ||
      !provably(channel.extent() >= unit.floatLanes()) ||
      !std::ranges::all_of(collect({kernel.sweeps[0][0].next}, Op::Load), isDenseAlongChannels))
    return std::nullopt;
  return WindowSchedule(kernel, unit).build();
}

} // namespace modelc::cpu
