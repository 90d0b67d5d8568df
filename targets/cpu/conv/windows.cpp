#include "cpu/conv/windows.h"

#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "fusion/loop_analysis.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/arithmetic.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

/// A window's row is unrolled, and beyond this the code would be long for no gain.
constexpr int64_t widestWindow = 7;
/// Enough sums at once to keep two FMA units busy.
constexpr int64_t mostPixelsPerBlock = 8;

/// The axis before the channels.
const Expr &columnOf(const Loops &loops) { return loops.axes[loops.axes.size() - 2]; }

class WindowBuilder {
public:
  WindowBuilder(const Loops &loops, int lanes)
      : loops(loops), sum(loops.reductions[0][0]), vectorize(lanes, VectorStyle::Simd),
        rowTests(borderTests(loops, {loops.reduced[1], columnOf(loops), loops.axes.back()})),
        b("windows") {}

  /// The blocks at both ends are emitted apart, so that every test of a column's padding folds.
  Launch build() && {
    const Shape extents = extentsOf(loops.axes);
    const int64_t width = *columnOf(loops).extent().asInteger();
    const int64_t blocks = divideCeil(width, mostPixelsPerBlock);
    const int64_t pixels = divideCeil(width, blocks), lastStart = (blocks - 1) * pixels;
    const Expr cycles =
        width * ceilDiv(extents.back(), vectorize.lanes()) * pointCount(loops.reduced);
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
        b, vectorize, loops.axes.back().extent(), [&](const Expr &channel, const Expr &active) {
          Exprs sums;
          std::vector<Bindings> windows;
          for (int64_t p = 0; p < pixels; ++p) {
            sums.push_back(b.declare("acc", vectorize(sum.initial)));
            windows.push_back({loops.axes, concat(row, {start + p, channel})});
            windows.back().bind(sum.variable, extract(sums.back(), vectorize.lane()));
          }
          b.loop("line", loops.reduced[0].extent(), [&](const Expr &line) {
            const auto addLine = [&](const Expr &next) {
              for (int64_t tap = 0; tap < *loops.reduced[1].extent().asInteger(); ++tap) {
                Exprs updates;
                for (const Bindings &window : windows)
                  updates.push_back(
                      vectorize(window.with(loops.reduced, {line, tap}).apply(next, active)));
                b.assign(sums, std::move(updates));
              }
            };
            const Expr isInside = std::ranges::fold_left(rowTests, Expr(true), std::bit_and());
            b.when(
                windows[0].with(loops.reduced, {line, 0}).apply(isInside),
                [&] { addLine(substitute(sum.next, rowTests, Exprs(rowTests.size(), true))); },
                [&] { addLine(sum.next); });
          });

          Stores stores;
          for (int64_t p = 0; p < pixels; ++p) {
            stores = concat(std::move(stores), vectorize(windows[p].apply(loops.stores, active)));
            if ((p + 1) % vectorsInLockstep == 0 || p + 1 == pixels)
              b.write(std::exchange(stores, {}));
          }
        });
  }

  const Loops &loops;
  const Accumulator &sum;
  Vectorizer vectorize;
  /// Those that hold or fail for a whole line of the window.
  Exprs rowTests;
  KernelBuilder b;
};

} // namespace

bool slidesWindow(const Loops &loops, int lanes) {
  if (!isAssociative(loops) || loops.axes.size() < 2 || loops.reduced.size() != 2 ||
      loops.reductions.size() != 1 || loops.reductions[0].size() != 1 || !loops.innerStores.empty())
    return false;
  const auto isSmall = [](const Expr &axis) {
    return axis.extent().isConstant() && provably(axis.extent() <= widestWindow);
  };
  const Expr &channel = loops.axes.back();
  const auto isDenseAlongChannels = [&](const Expr &load) {
    return !dependsOn(load, channel) || strideOf(offsetOf(load), channel) == 1;
  };
  return std::ranges::all_of(loops.reduced, isSmall) && columnOf(loops).extent().isConstant() &&
         provably(channel.extent() >= lanes) &&
         std::ranges::all_of(collect({loops.reductions[0][0].next}, Op::Load),
                             isDenseAlongChannels);
}

Launch buildWindows(const Loops &loops, int lanes) { return WindowBuilder(loops, lanes).build(); }

} // namespace modelc::cpu
