#include "cuda/schedules/access.h"
#include "cuda/schedules/loops.h"
#include "cuda/schedules/monoid.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"
#include "schedule/point.h"

namespace modelc::cuda {
namespace {

/// Small blocks spread a small tensor over more multiprocessors, and cost a large one nothing.
constexpr int64_t threadsPerBlock = 128;
/// A window up to 7×7 is unrolled, so that all its loads are in flight at once.
constexpr int64_t largestUnrolledWindow = 49;
/// Fewer threads than this leave most of a GPU idle while each walks its window.
constexpr int64_t fewThreads = 4096;

int lanesOfPoints(const Loops &loops, const Unaligned &unaligned) {
  const int lanes = lanesFor(loops.expressions(), loops.allStores(), unaligned);
  // Only pointwise work lets a vector run on from one line into the next.
  return loops.axes.empty()      ? 1
         : loops.reduced.empty() ? lanes
                                 : lanesDividing(loops.axes.back().extent(), lanes);
}

/// The vector of points at `position`, if there is one.
void computeVector(KernelBuilder &b, const Loops &given, int lanes, const Expr &position) {
  const Loops loops = withBlockedSums(given);
  const Shape extents = extentsOf(loops.axes);
  const Expr count = product(extents);
  const LoopKind inner = isSmallWindow(loops, largestUnrolledWindow) && !loops.isSerial
                             ? LoopKind::Unrolled
                             : LoopKind::Serial;
  const auto compute = [&](const Vectorizer &vectorize, const Expr &first) {
    computePoint(b, vectorize, loops, unflatten(first + vectorize.lane(), extents), true, inner);
  };
  b.when(position < count / lanes,
         [&] { compute({lanes, VectorStyle::AlignedAccesses}, position * lanes); });
  // The first threads also take one each of the points that are left over.
  b.when(position < count % lanes, [&] {
    compute({1, VectorStyle::AlignedAccesses}, b.let("point", count / lanes * lanes + position));
  });
}

} // namespace

Launch buildThreads(const Loops &loops, std::string name, const Unaligned &unaligned) {
  const Expr count = pointCount(loops.axes);
  int lanes = lanesOfPoints(loops, unaligned);
  const int64_t wanted = isSmallWindow(loops, largestUnrolledWindow) ? fewThreads : manyThreads;
  while (lanes > 1 && !loops.reduced.empty() && provably(count / lanes < wanted))
    lanes /= 2;
  KernelBuilder b(std::move(name), VectorStyle::AlignedAccesses);
  const Expr block = b.tasks(ceilDiv(count, lanes * threadsPerBlock));
  computeVector(b, loops, lanes,
                b.let("position", block * threadsPerBlock + b.threads(threadsPerBlock)));
  return b.finish();
}

void computePointsInBlock(KernelBuilder &b, const Expr &thread, const Loops &loops,
                          const Unaligned &unaligned) {
  const Expr count = pointCount(loops.axes);
  int lanes = lanesOfPoints(loops, unaligned);
  while (lanes > 1 && provably(count / lanes < thread.extent()))
    lanes /= 2;
  b.loop("round", ceilDiv(count, lanes * thread.extent()), [&](const Expr &round) {
    computeVector(b, loops, lanes, b.let("position", round * thread.extent() + thread));
  });
}

} // namespace modelc::cuda
