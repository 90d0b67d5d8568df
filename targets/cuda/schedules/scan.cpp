// A running sum along long rows. A first launch adds up each part of a row. In the second, each
// block starts from the parts before its own, and scans that a tile at a time.
#include "cuda/schedules/access.h"
#include "cuda/schedules/loops.h"
#include "cuda/schedules/monoid.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

constexpr int64_t threads = 256;
constexpr int64_t tileLength = threads * quad;
/// A shorter row takes one thread no longer than it takes a block.
constexpr int64_t longRow = 128;
/// This many fill the GPU with a thread each.
constexpr int64_t manyRows = 16384;
constexpr int64_t blocksPerProcessor = 4;

/// A running product is not regrouped: that could overflow before it meets a 0.
bool isRunningSum(const Loops &loops) {
  if (!loops.isSerial || loops.reduced.empty() || !loops.stores.empty() ||
      loops.reductions.size() != 1 || loops.reductions[0].size() != 1)
    return false;
  const Accumulator &sum = loops.reductions[0][0];
  return sum.isAssociative() && sum.combiner() == Op::Add;
}

struct Scan {
  Loops loops;
  Expr parts;
  Expr partLength;
  /// The sum of each part but the last.
  Value totals;

  const Accumulator &sum() const { return loops.reductions[0][0]; }
  Expr length() const { return pointCount(loops.reduced); }

  Expr termAt(const Bindings &row, const Expr &position, int lanes) const {
    const Bindings here = row.with(loops.reduced, unflatten(position, extentsOf(loops.reduced)));
    const Expr isInside = isBelow(position, length(), lanes);
    return select(isInside, here.apply(sum().element(), isInside), sum().initial);
  }

  Loops addingParts() const {
    const Expr part = axis("part", parts - 1), within = axis("within", partLength);
    const Exprs axes = concat(loops.axes, {part});
    const Accumulator total =
        Accumulator::of(Op::Add, termAt({}, part * partLength + within, quad));
    return {axes, {within}, {{total}}, {{totals, offsetAlong(axes), total.variable}}};
  }
};

/// The sum of `own` over the threads before this one, and over the whole block.
std::pair<Expr, Expr> scanBlock(KernelBuilder &b, const Expr &thread, const Expr &own) {
  const Expr before = b.declare("before", cast(own.dtype(), 0)), total = b.declare("total", own);
  for (int mask = 1; mask < warpSize; mask *= 2) {
    const Expr other = b.let("other", shuffleXor(total, mask));
    b.assign({before, total},
             {select(equal(thread / mask % 2, 1), other + before, before), total + other});
  }
  const Value ofWarps =
      b.local("warps", own.dtype(), threads / warpSize, LocalBuffer::Space::Shared);
  b.write({{ofWarps, thread / warpSize, total, equal(thread % warpSize, 0)}});
  b.barrier();
  Expr earlierWarps = cast(own.dtype(), 0), all = earlierWarps;
  for (int warp = 0; warp < threads / warpSize; ++warp) {
    earlierWarps = select(equal(thread / warpSize, warp), all, earlierWarps);
    all = all + ofWarps.at(warp);
  }
  b.assign({before, total}, {earlierWarps + before, all});
  b.barrier();
  return {before, total};
}

Launch buildScan(const Scan &scan, const Unaligned &unaligned) {
  const Loops &loops = scan.loops;
  const int lanes = unaligned.empty() ? quad : 1;
  const Vectorizer vectorize(lanes, VectorStyle::AlignedAccesses);
  KernelBuilder b("scan", VectorStyle::AlignedAccesses);
  const Expr thread = b.threads(threads), task = b.tasks(pointCount(loops.axes) * scan.parts);
  const Expr number = b.let("row", task / scan.parts), part = b.let("part", task % scan.parts);
  const Bindings row{loops.axes, unflatten(number, extentsOf(loops.axes))};

  const Expr carry = b.declare("carry", scan.sum().initial);
  if (!scan.parts.is(1))
    b.assign(
        {carry},
        {scanBlock(b, thread, scan.totals.at(number * (scan.parts - 1) + thread, 1, thread < part))
             .second});
  b.loop("tile", scan.partLength / (threads * lanes), [&](const Expr &tile) {
    const Expr vector = b.let("vector", part * (scan.partLength / lanes) + tile * threads + thread);
    const Expr position = vector * lanes + vectorize.lane();
    const Expr terms = b.let("terms", vectorize(scan.termAt(row, position, lanes)));
    Exprs sums{extract(terms, 0)};
    for (int lane = 1; lane < lanes; ++lane)
      sums.push_back(sums.back() + extract(terms, lane));
    const auto [before, total] = scanBlock(b, thread, sums.back());
    for (Expr &sum : sums)
      sum = (carry + before) + sum;
    const Bindings here = row.with(concat(loops.reduced, {scan.sum().variable}),
                                   concat(unflatten(position, extentsOf(loops.reduced)),
                                          {extract(b.let("sums", pack(sums)), vectorize.lane())}));
    b.write(vectorize(here.apply(loops.innerStores, isBelow(position, scan.length(), lanes))));
    b.assign({carry}, {carry + total});
  });
  return b.finish();
}

} // namespace

Recipes scanRecipes(const Loops &loops, const Machine &gpu, OperandPacker &packer) {
  if (!isRunningSum(loops))
    return {};
  const Expr rows = pointCount(loops.axes), length = pointCount(loops.reduced);
  const Expr tiles = ceilDiv(length, tileLength);
  // A thread of the second launch loads the total of one part.
  const Expr parts =
      clamp(min(ceilDiv(tiles, 2), blocksPerProcessor * gpu.processors / max(rows, 1)), 1, threads);
  const Scan scan{
      loops, parts, ceilDiv(tiles, parts) * tileLength,
      packer.uninitialized(loops.reductions[0][0].variable.dtype(), {rows, parts - 1}, "totals")};
  Recipe recipe{.schedule = "scan",
                .build = std::bind_front(buildScan, scan),
                .guard = (length >= longRow) & (rows < manyRows)};
  if (!parts.is(1))
    recipe.earlierStages = {std::bind_front(buildLongRows, scan.addingParts(), "rows")};
  return {recipe};
}

} // namespace modelc::cuda
