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

/// Enough sums at once to keep two FMA units busy.
constexpr int64_t mostPixelsPerBlock = 8;

/// The axis before the channels.
const Expr &columnOf(const Loops &loops) { return loops.axes[loops.axes.size() - 2]; }

class RowBuilder {
public:
  RowBuilder(KernelBuilder &b, const Loops &loops, const Vectorizer &vectorize, const Indices &row,
             const ChannelLoop &forEachChannel)
      : b(b), loops(loops), sum(loops.reductions[0][0]), vectorize(vectorize), row(row),
        forEachChannel(forEachChannel), taps(*loops.reduced[1].extent().asInteger()),
        rowTests(borderTests(loops, {loops.reduced[1], columnOf(loops), loops.axes.back()})) {}

  /// The blocks at both ends are emitted apart, so that every test of a column's padding folds.
  void emitStatic(int64_t width) {
    const int64_t blocks = divideCeil(width, mostPixelsPerBlock);
    const int64_t pixels = divideCeil(width, blocks), lastStart = (blocks - 1) * pixels;
    if (blocks > 1)
      emitBlock(0, pixels, sum.next);
    b.loop("block", blocks - 2,
           [&](const Expr &block) { emitBlock((block + 1) * pixels, pixels, sum.next); });
    emitBlock(lastStart, width - lastStart, sum.next);
  }

  /// Takes a block wherever one lies clear of the padding, and otherwise a single pixel. The last
  /// block overlaps the one before, which is sooner done than its pixels one by one.
  void emitDynamic(const Expr &width) {
    const Expr &column = columnOf(loops), &tap = loops.reduced[1];
    Exprs tests = borderTests(loops, concat(Exprs(loops.axes.begin(), loops.axes.end() - 2),
                                            {loops.reduced[0], loops.axes.back()}));
    std::erase_if(tests, [&](const Expr &test) {
      const Expr slack = test.operand(1) - test.operand(0);
      return !strideOf(slack, column) || !strideOf(slack, tap);
    });
    const auto isClear = [&](const Expr &start) {
      Expr holds = true;
      for (const int64_t pixel : {int64_t{0}, mostPixelsPerBlock - 1})
        for (const int64_t at : {int64_t{0}, taps - 1})
          holds = holds & substitute(allOf(tests), {column, tap}, {start + pixel, at});
      return holds & (start >= 0) & (start + mostPixelsPerBlock <= width);
    };
    // Stretches of up to a block: the left margin, the blocks, and the right margin.
    const Expr margin = min(taps / 2, width / 2), end = width - margin;
    b.loop("stretch", ceilDiv(end - margin, mostPixelsPerBlock) + 2, [&](const Expr &stretch) {
      const auto boundary = [&](const Expr &i) {
        const Expr inner = margin + (i - 1) * mostPixelsPerBlock;
        return select(inner >= end + mostPixelsPerBlock, width, clamp(inner, 0, end));
      };
      const Expr first = b.let("first", boundary(stretch));
      const Expr last = b.let("last", boundary(stretch + 1));
      const Expr start = b.let("start", max(last - mostPixelsPerBlock, 0));
      b.when(
          isClear(start) & (last - first > 1),
          [&] { emitBlock(start, mostPixelsPerBlock, assuming(tests, sum.next)); },
          [&] {
            b.loop("pixel", last - first,
                   [&](const Expr &i) { emitBlock(first + i, 1, sum.next); });
          });
    });
  }

private:
  /// Each pixel of a block with each tap, in the order of the columns that they read. A column that
  /// several windows share is then needed only briefly.
  std::vector<std::pair<int64_t, int64_t>> inOrderOfColumns(int64_t pixels) const {
    int64_t perPixel = 0, perTap = 1;
    for (const Expr &load : collect({sum.next}, Op::Load)) {
      if (dependsOn(load, columnOf(loops))) {
        perPixel = strideOf(offsetOf(load), columnOf(loops)).and_then(&Expr::asInteger).value_or(0);
        perTap = strideOf(offsetOf(load), loops.reduced[1]).and_then(&Expr::asInteger).value_or(1);
      }
    }
    std::vector<std::pair<int64_t, int64_t>> terms;
    for (int64_t tap = 0; tap < taps; ++tap)
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        terms.emplace_back(pixel, tap);
    std::ranges::stable_sort(terms, {}, [&](const auto &term) {
      return (term.first * perPixel) + (term.second * std::max<int64_t>(perTap, 0));
    });
    return terms;
  }

  void emitBlock(const Expr &start, int64_t pixels, const Expr &next) {
    forEachChannel([&](const Expr &channel, const Expr &active) {
      Exprs sums;
      std::vector<Bindings> windows;
      for (int64_t p = 0; p < pixels; ++p) {
        sums.push_back(b.declare("acc", vectorize(sum.initial)));
        windows.push_back({loops.axes, concat(row, {start + p, channel})});
        windows.back().bind(sum.variable, extract(sums.back(), vectorize.lane()));
      }
      b.loop("line", loops.reduced[0].extent(), [&](const Expr &line) {
        const auto addLine = [&](const Expr &term) {
          for (const auto &[p, tap] : inOrderOfColumns(pixels))
            b.assign({sums[p]},
                     {vectorize(windows[p].with(loops.reduced, {line, tap}).apply(term, active))});
        };
        b.when(
            windows[0].with(loops.reduced, {line, 0}).apply(allOf(rowTests)),
            [&] { addLine(assuming(rowTests, next)); }, [&] { addLine(next); });
      });

      Stores stores;
      for (int64_t p = 0; p < pixels; ++p) {
        stores = concat(std::move(stores), vectorize(windows[p].apply(loops.stores, active)));
        if ((p + 1) % vectorsInLockstep == 0 || p + 1 == pixels)
          b.write(std::exchange(stores, {}));
      }
    });
  }

  KernelBuilder &b;
  const Loops &loops;
  const Accumulator &sum;
  const Vectorizer &vectorize;
  const Indices &row;
  const ChannelLoop &forEachChannel;
  int64_t taps;
  /// Those that hold or fail for a whole line of the window.
  Exprs rowTests;
};

} // namespace

bool slidesWindow(const Loops &loops, int lanes) {
  if (!isAssociative(loops) || loops.axes.size() < 2 || loops.reduced.size() != 2 ||
      loops.reductions.size() != 1 || loops.reductions[0].size() != 1 || !loops.innerStores.empty())
    return false;
  const auto isSmall = [](const Expr &axis) {
    return axis.extent().isConstant() && provably(axis.extent() <= widestUnrolledWindow);
  };
  const Expr &channel = loops.axes.back();
  const auto isDenseAlongChannels = [&](const Expr &load) {
    return !dependsOn(load, channel) || strideOf(offsetOf(load), channel) == 1;
  };
  // With only two axes, a dynamic first one is likely to be the batch, and often 1.
  const bool isRow = columnOf(loops).extent().isConstant() || loops.axes.size() > 2;
  return std::ranges::all_of(loops.reduced, isSmall) && isRow &&
         provably(channel.extent() >= lanes) &&
         std::ranges::all_of(collect({loops.reductions[0][0].next}, Op::Load),
                             isDenseAlongChannels);
}

void emitWindows(KernelBuilder &b, const Loops &loops, const Vectorizer &vectorize,
                 const Indices &row, const ChannelLoop &forEachChannel) {
  RowBuilder builder(b, loops, vectorize, row, forEachChannel);
  const Expr width = columnOf(loops).extent();
  if (const std::optional<int64_t> pixels = width.asInteger())
    builder.emitStatic(*pixels);
  else
    builder.emitDynamic(width);
}

Launch buildWindows(const Loops &loops, int lanes) {
  KernelBuilder b("windows");
  const Vectorizer vectorize(lanes, VectorStyle::Simd);
  const Shape extents = extentsOf(loops.axes);
  const Expr cycles =
      columnOf(loops).extent() * ceilDiv(extents.back(), lanes) * pointCount(loops.reduced);
  forEachInParallel(b, {extents.begin(), extents.end() - 2}, cycles, [&](const Indices &row) {
    emitWindows(b, loops, vectorize, row,
                [&](const auto &body) { forEachVector(b, vectorize, extents.back(), body); });
  });
  return b.finish(expandMath);
}

} // namespace modelc::cpu
