#include "cuda/schedules/key_range.h"

#include "cuda/schedules/access.h"
#include "cuda/schedules/monoid.h"
#include "ir/expr/rewrite.h"

#include <bit>

namespace modelc::cuda {

KeyRange keysOfRows(KernelBuilder &b, const Expr &thread, int64_t rows, const KeyRange &ofRow,
                    const std::function<Bindings(const Expr &)> &rowAt) {
  // Each warp works it out for itself, so that no barrier is needed.
  const int64_t lanes = std::min<int64_t>(std::bit_ceil<uint64_t>(rows), warpSize);
  const auto overRows = [&](Op combiner, const Expr &bound) {
    if (collect({bound}, Op::Variable).empty())
      return b.let("bound", bound);
    const auto ofRound = [&](int64_t first) {
      return cast(DType::Int64, rowAt(min(first + thread % lanes, rows - 1)).apply(bound));
    };
    const Expr own = b.declare("bound", ofRound(0));
    for (int64_t first = lanes; first < rows; first += lanes)
      b.assign({own}, {binary(combiner, own, ofRound(first))});
    combineAcrossLanes(b, combiner, own, lanes);
    return b.let("bound", clamp(cast(DType::Index, own), 0, bound.bounds().max));
  };
  return {overRows(Op::Min, ofRow.first), overRows(Op::Max, ofRow.end)};
}

} // namespace modelc::cuda
