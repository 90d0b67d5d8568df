// A write of one element or vector, and the means to restate expressions at another point.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

using ExprChange = std::function<Expr(const Expr &)>;

/// buffer[offset] = value, where `predicate` holds.
struct Store {
  Value buffer;
  Expr offset;
  Expr value;
  Expr predicate = true;

  /// With `change` applied to each expression.
  Store changed(const ExprChange &change) const {
    return {buffer, change(offset), change(value), change(predicate)};
  }
};

using Stores = std::vector<Store>;

Exprs expressionsOf(const Stores &stores);
/// The buffer of each store, in order.
Values buffersOf(const Stores &stores);

/// `e` with recombine() applied to its offsets.
Expr recombineOffsets(const Expr &e);

/// `e` with `axes` at `point`. Where `active` is false it loads nothing, and has no meaning.
Expr valueAt(const Expr &e, const Exprs &axes, const Indices &point, const Expr &active = true);
/// Likewise for stores, which only happen where `active` is true.
Stores storesAt(const Stores &stores, const Exprs &axes, const Indices &point,
                const Expr &active = true);

/// What a kernel's axes and accumulators stand for at some place in its loop nest.
struct Bindings {
  Exprs variables;
  Exprs values;

  void bind(const Expr &variable, const Expr &value);
  /// These and some more.
  Bindings with(const Exprs &moreVariables, const Exprs &moreValues) const;

  Expr apply(const Expr &e, const Expr &active = true) const {
    return valueAt(e, variables, values, active);
  }
  Stores apply(const Stores &stores, const Expr &active = true) const {
    return storesAt(stores, variables, values, active);
  }
};

} // namespace modelc
