#include "ir/expr/store.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "support/concat.h"

namespace modelc {

Exprs expressionsOf(const Stores &stores) {
  Exprs expressions;
  for (const Store &store : stores)
    expressions.insert(expressions.end(), {store.offset, store.value, store.predicate});
  return expressions;
}

Values buffersOf(const Stores &stores) {
  Values buffers;
  for (const Store &store : stores)
    buffers.push_back(store.buffer);
  return buffers;
}

Expr recombineOffsets(const Expr &e) {
  return rewrite(e, [](const Expr &part) {
    return part.dtype() == DType::Index && part.op() == Op::Add ? recombine(part) : part;
  });
}

Expr valueAt(const Expr &e, const Exprs &axes, const Indices &point, const Expr &active) {
  return predicated(active, recombineOffsets(substitute(e, axes, point)));
}

Stores storesAt(const Stores &stores, const Exprs &axes, const Indices &point, const Expr &active) {
  Stores result;
  for (const Store &store : stores) {
    result.push_back(store.changed([&](const Expr &e) { return valueAt(e, axes, point, active); }));
    result.back().predicate = result.back().predicate & active;
  }
  return result;
}

void Bindings::bind(const Expr &variable, const Expr &value) {
  variables.push_back(variable);
  values.push_back(value);
}

Bindings Bindings::with(const Exprs &moreVariables, const Exprs &moreValues) const {
  return {concat(variables, moreVariables), concat(values, moreValues)};
}

} // namespace modelc
