#include "schedule/point.h"

#include "fusion/gemm.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

namespace modelc {

void computePoint(KernelBuilder &b, const Vectorizer &vectorize, const FusedKernel &kernel,
                  const Indices &point, const Expr &active, LoopKind steps) {
  // The accumulators join the axes as things to replace.
  Exprs names = kernel.axes;
  Exprs meanings = point;
  const auto eachStep = [&](const std::function<void(const Exprs &, const Exprs &)> &body) {
    b.nest(
        "r", extentsOf(kernel.reduced),
        [&](const Indices &step) { body(concat(names, kernel.reduced), concat(meanings, step)); },
        steps);
  };

  const auto storeStep = [&](const Exprs &from, const Exprs &to) {
    b.write(vectorize(storesAt(kernel.sweptStores, from, to, active)));
  };

  for (const Sweep &sweep : kernel.sweeps) {
    Exprs vectors, nexts;
    for (const Accumulator &accumulator : sweep) {
      const auto &[variable, initial, next] = accumulator;
      const DType type = accumulatorType(accumulator, product(extentsOf(kernel.reduced)));
      vectors.push_back(
          b.declare("acc", vectorize(cast(type, valueAt(initial, names, meanings, active)))));
      const Expr own = extract(vectors.back(), vectorize.lane());
      names.push_back(variable);
      meanings.push_back(cast(variable.dtype(), own));
      nexts.push_back(type == variable.dtype() ? next : own + cast(type, accumulator.element()));
    }
    eachStep([&](const Exprs &from, const Exprs &to) {
      Exprs updates;
      for (const Expr &next : nexts)
        updates.push_back(vectorize(valueAt(next, from, to, active)));
      b.assign(vectors, std::move(updates));
      if (kernel.isSerial)
        storeStep(from, to);
    });
  }
  b.write(vectorize(storesAt(kernel.stores, names, meanings, active)));
  if (!kernel.sweptStores.empty() && (!kernel.isSerial || kernel.sweeps.empty()))
    eachStep(storeStep);
}

} // namespace modelc
