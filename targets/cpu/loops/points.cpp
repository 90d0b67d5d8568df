#include "cpu/loops/points.h"

#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "schedule/point.h"

#include <algorithm>
#include <bit>

namespace modelc::cpu {
namespace {

/// Windows of up to 5×5 are unrolled, so that their loads have constant displacements.
constexpr int64_t largestUnrolledWindow = 25;
/// Above this cost an expression is bound by latency, so several vectors are interleaved.
constexpr int64_t cyclesOfLongChain = 10;
/// A longer last axis is cut into pieces, so that threads can share it.
constexpr int64_t longestPiece = 4096;
/// Finding a point's indices takes divisions, which would be much of the work on a cheaper line.
constexpr int64_t cyclesOfShortLine = 200;
/// So short lines are taken in runs of about this many cycles.
constexpr int64_t cyclesPerRun = 2'000;
/// The hardware does not prefetch for this many loads that take turns, as in Winograd's transforms.
constexpr size_t fewestLoadsToPrefetch = 16;
/// A window, which has fewer results, shares most of its loads with the one before.
constexpr size_t fewestStoresToPrefetch = 4;
/// A smaller tensor is likely to be in cache.
constexpr int64_t fewestBytesToPrefetch = 1 << 20;
/// More copies than this, each stored lane by lane, take seconds to compile.
constexpr size_t mostScatteredStores = 4;
/// The most loads in a loop's body that fetch a single lane. More would only make it long.
constexpr int64_t mostLaneLoads = 320;

/// Turns the reductions over a small window into plain expressions, and makes sure of one axis.
Loops unrolled(Loops loops) {
  if (loops.axes.empty())
    loops.axes = {axis("only", 1)};
  if (!isSmallWindow(loops, largestUnrolledWindow) || !loops.innerStores.empty())
    return loops;
  const Shape window = extentsOf(loops.reduced);
  Substitution results;
  for (const Reduction &reduction : loops.reductions) {
    for (const Accumulator &accumulator : reduction)
      results[accumulator.variable] = substitute(accumulator.initial, results);
    for (int64_t tap = 0; tap < *product(window).asInteger(); ++tap) {
      const Substitution before = results;
      for (const auto &[variable, initial, next] : reduction)
        results[variable] =
            substitute(valueAt(next, loops.reduced, unflatten(tap, window)), before);
    }
  }
  loops.reductions.clear();
  loops.reduced.clear();
  loops.change([&](const Expr &e) { return substitute(e, results); });
  return loops;
}

/// Whether vectors would only be taken apart again, into many stores of a lane each.
bool scattersWidely(const Loops &loops) {
  return loops.stores.size() > mostScatteredStores && countOperations(loops.expressions()) == 0 &&
         std::ranges::none_of(loops.stores, [&](const Store &store) {
           return strideOf(store.offset, loops.axes.back()) == 1;
         });
}

/// A load that is not contiguous takes an instruction for each lane, so many such loads limit them.
uint64_t mostLanes(const Loops &loops) {
  const Expr &axis = loops.axes.back();
  const int64_t gathers =
      std::ranges::count_if(collect(loops.expressions(), Op::Load), [&](const Expr &load) {
        return dependsOn(offsetOf(load), axis) && strideOf(offsetOf(load), axis) != 1;
      });
  return std::bit_floor<uint64_t>(
      std::max<int64_t>(mostLaneLoads / std::max<int64_t>(gathers, 1), 1));
}

bool isLatencyBound(const Loops &loops, int wideLanes) {
  const Expr length = loops.axes.back().extent();
  return loops.stores.size() <= 2 && collect(loops.expressions(), Op::Load).size() <= 4 &&
         estimateCycles(loops.expressions()) >= cyclesOfLongChain &&
         (provablyDivisible(length, wideLanes) || !provably(length < 4 * wideLanes));
}

/// Whether it only moves or converts elements of up to 16 bits, which would half fill a vector.
bool movesNarrowElements(const Loops &loops, int wideLanes) {
  const auto isNarrow = [](const Value &tensor) { return byteSize(tensor.dtype()) <= 2; };
  return provablyDivisible(loops.axes.back().extent(), wideLanes) &&
         estimateCycles(loops.expressions()) < cyclesOfLongChain &&
         std::ranges::all_of(concat(loadedValues(loops.expressions()), buffersOf(loops.stores)),
                             isNarrow);
}

/// Whether it copies three colours, which a masked vector would do no sooner than scalars.
bool copiesTriples(const Loops &loops) {
  return loops.axes.back().extent().is(3) && loops.reductions.empty() &&
         estimateCycles(loops.expressions()) < cyclesOfLongChain;
}

/// How many neighbouring lines, each along the last axis, to take in one loop.
int64_t linesPerRun(const Loops &loops, const Expr &cyclesPerLine) {
  const int64_t cycles = cyclesPerLine.asInteger().value_or(cyclesOfShortLine);
  const bool isShort = cycles > 0 && cycles < cyclesOfShortLine;
  return loops.axes.size() > 1 && isShort ? cyclesPerRun / cycles : 1;
}

/// The loads whose place in the next line is worth fetching during this one.
Exprs loadsToPrefetch(const Loops &loops) {
  Exprs loads = collect(loops.expressions(), Op::Load);
  std::erase_if(loads, [&](const Expr &load) {
    return provably(load.source().bytes() < fewestBytesToPrefetch) ||
           offsetOf(load).readsMemory() || strideOf(offsetOf(load), loops.axes.back()) != 1;
  });
  const bool hasLines = loops.axes.size() > 1 && loops.reduced.empty();
  const bool isTransform =
      loads.size() >= fewestLoadsToPrefetch && loops.stores.size() >= fewestStoresToPrefetch;
  return hasLines && isTransform ? loads : Exprs{};
}

/// The points [start, start + count) of the line through `point`.
void emitPiece(KernelBuilder &b, const Vectorizer &vectorize, const Loops &loops, Indices point,
               const Expr &start, const Expr &count) {
  const auto alongPiece = [&](const Loops &work) {
    forEachVector(b, vectorize, count, [&](const Expr &position, const Expr &active) {
      point.back() = start + position;
      for (const Expr &load : loadsToPrefetch(work)) {
        Indices ahead = point;
        ahead.back() = ahead.back() - vectorize.lane();
        ahead[ahead.size() - 2] = ahead[ahead.size() - 2] + 1;
        b.prefetch(load.source(), valueAt(offsetOf(load), work.axes, ahead));
      }
      computePoint(b, vectorize, work, point, active);
    });
  };
  if (!loops.isSerial || !loops.reductions.empty())
    return alongPiece(loops);
  // A scatter does each of its updates for the whole piece, and so walks memory in order.
  b.nest("r", extentsOf(loops.reduced), [&](const Indices &update) {
    alongPiece({.axes = loops.axes, .stores = storesAt(loops.innerStores, loops.reduced, update)});
  });
  if (!loops.stores.empty())
    alongPiece({.axes = loops.axes, .stores = loops.stores});
}

/// Where each point takes a long reduction, a few vectors are already worth a task.
int64_t pieceLengthFor(const Loops &loops, int lanes) {
  if (loops.reductions.empty())
    return longestPiece;
  const int64_t terms = std::max<int64_t>(typicalValue(pointCount(loops.reduced)), 1);
  const int64_t vectors = cyclesPerTask / terms / cyclesPerVector(loops, lanes);
  return std::min<int64_t>(lanes * std::bit_floor<uint64_t>(std::max<int64_t>(vectors, 1)),
                           longestPiece);
}

/// Whether each lane of a reduction would load its own bytes, as for a list of strings. Vectors
/// then only make more code.
bool gathersBytes(const Loops &loops) {
  return !loops.reductions.empty() &&
         std::ranges::any_of(collect(loops.expressions(), Op::Load), [&](const Expr &load) {
           const std::optional<Expr> stride = strideOf(offsetOf(load), loops.axes.back());
           return byteSize(load.dtype()) == 1 && stride && !stride->isConstant();
         });
}

} // namespace

std::vector<int> lanesForPoints(const Loops &given, VectorUnit unit) {
  const Loops loops = unrolled(given);
  if (scattersWidely(loops) || copiesTriples(loops) || gathersBytes(loops))
    return {1};
  const auto longest = static_cast<uint64_t>(loops.axes.back().extent().bounds().max);
  const uint64_t most = std::min(std::bit_ceil(longest), mostLanes(loops));
  const int wideLanes = unit.floatLanes() * vectorsInLockstep;
  const int narrow = std::min<uint64_t>(unit.floatLanes(), most);
  const int wide = std::min<uint64_t>(wideLanes, most);
  const bool suitsWide = !loops.reductions.empty() || isLatencyBound(loops, wideLanes) ||
                         movesNarrowElements(loops, wideLanes);
  return suitsWide ? std::vector{wide, narrow} : std::vector{narrow, wide};
}

Launch buildPoints(const Loops &given, int lanes) {
  const Loops loops = unrolled(given);
  const Vectorizer vectorize(lanes, VectorStyle::Simd);

  const Exprs tests = borderTests(loops, concat(loops.reduced, {loops.axes.back()}));
  Loops interior = loops;
  interior.change(std::bind_front(assuming, tests));

  const int64_t pieceLength = pieceLengthFor(loops, lanes);
  const Expr length = loops.axes.back().extent();
  const Expr piece = min(length, pieceLength);
  Shape pieces = extentsOf(loops.axes);
  pieces.back() = ceilDiv(length, pieceLength);
  const Expr cycles =
      ceilDiv(piece, vectorize.lanes()) * pointCount(loops.reduced) * cyclesPerVector(loops, lanes);

  const int64_t run = linesPerRun(loops, cycles);
  const size_t across = run > 1 ? pieces.size() - 2 : 0;
  const Expr lines = pieces[across];
  pieces[across] = ceilDiv(lines, run);

  KernelBuilder b(given.reductions.empty() ? "map" : "reduce");
  forEachInParallel(b, pieces, cycles * (run > 1 ? min(lines, run) : 1), [&](Indices outer) {
    const Expr firstLine = outer[across] * run;
    b.loop("line", run > 1 ? min(lines - firstLine, run) : 1, [&](const Expr &line) {
      outer[across] = firstLine + line;
      const Expr start = outer.back() * pieceLength;
      const Expr count = (length % pieceLength).is(0) ? pieceLength : min(piece, length - start);
      b.when(
          valueAt(allOf(tests), loops.axes, outer),
          [&] { emitPiece(b, vectorize, interior, outer, start, count); },
          [&] { emitPiece(b, vectorize, loops, outer, start, count); });
    });
  });
  return b.finish(expandMath);
}

} // namespace modelc::cpu
