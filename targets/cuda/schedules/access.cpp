#include "cuda/schedules/access.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/typical.h"
#include "kernel/vectorize.h"

#include <algorithm>

namespace modelc::cuda {

int lanesFor(const Exprs &expressions, const Stores &stores, const Unaligned &unaligned) {
  if (!unaligned.empty())
    return 1;
  Values tensors = loadedValues(expressions);
  for (const Store &store : stores)
    tensors.push_back(store.buffer);
  const Value largest = std::ranges::max(
      tensors, {}, [](const Value &tensor) { return typicalValue(tensor.bytes()); });
  return std::min(wideAccessBytes / byteSize(largest.dtype()), mostLanes);
}

int lanesDividing(const Expr &extent, int lanes) {
  while (!provablyDivisible(extent, lanes))
    lanes /= 2;
  return lanes;
}

Expr isBelow(const Expr &position, const Expr &extent, int lanes) {
  return provablyDivisible(extent, lanes) ? position / lanes < extent / lanes : position < extent;
}

Exprs atEachLane(int lanes, const Unaligned &unaligned,
                 const std::function<Expr(const Expr &)> &element) {
  const Vectorizer vectorize(lanes, VectorStyle::AlignedAccesses);
  const Expr scalar = element(vectorize.lane());
  const bool isAligned = std::ranges::none_of(
      loadedValues({scalar}), [&](const Value &tensor) { return unaligned.contains(tensor); });
  const Expr vector = isAligned ? vectorize(scalar) : Expr();
  Exprs elements;
  for (int lane = 0; lane < lanes; ++lane)
    elements.push_back(isAligned ? extract(vector, lane) : element(lane));
  return elements;
}

} // namespace modelc::cuda
