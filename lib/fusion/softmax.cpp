#include "fusion/softmax.h"

#include "fusion/precision.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <limits>

namespace modelc {

std::optional<Softmax> asSoftmax(const Loops &loops) {
  if (loops.reductions.size() != 2 || loops.reductions[0].size() != 1 ||
      loops.reductions[1].size() != 1 || !loops.stores.empty() || loops.innerStores.size() != 1)
    return std::nullopt;
  const Accumulator &peak = loops.reductions[0][0], &total = loops.reductions[1][0];
  if (peak.combiner() != Op::Max || total.combiner() != Op::Add ||
      peak.variable.dtype() != DType::Float32)
    return std::nullopt;
  const Expr weight = exp(withoutRounding(peak.element()) - peak.variable);
  if (withoutRounding(total.element()) != weight)
    return std::nullopt;

  const Expr stored = withoutRounding(cast(DType::Float32, loops.innerStores[0].value));
  const Expr isMasked = equal(peak.variable, -std::numeric_limits<double>::infinity());
  for (const Expr &share : {weight * (1 / total.variable), weight / total.variable}) {
    if (stored == share)
      return Softmax{peak.element()};
    for (const auto &[isZero, zeroed] : {std::pair(isMasked, Softmax::Zeroed::Masked),
                                         std::pair(isNaN(share), Softmax::Zeroed::All)})
      for (const DType type : {DType::Float32, DType::Float16, DType::BFloat16})
        if (stored == withoutRounding(cast(DType::Float32, select(isZero, 0, cast(type, share)))))
          return Softmax{peak.element(), zeroed};
  }
  return std::nullopt;
}

Expr scoreInTermsOf(const Gemm &scores, const Loops &softmax, const Expr &operand) {
  const Store &stored = scores.epilogue.front();
  const Expr row = offsetAlong(concat(scores.batches, scores.rows));
  const Indices point = concat(unflatten(row, extentsOf(softmax.axes)),
                               unflatten(scores.column, extentsOf(softmax.reduced)));
  return rewriteLoads(valueAt(operand, concat(softmax.axes, softmax.reduced), point),
                      [&](const Expr &e) {
                        const bool isProduct = e.source() == stored.buffer;
                        return isProduct ? select(predicateOf(e), stored.value, 0) : e;
                      });
}

} // namespace modelc
