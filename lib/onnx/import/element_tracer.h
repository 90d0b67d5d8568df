#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// Follows the elements of small integer tensors one by one. A shape such as Concat(n, 64), of
/// which only a part comes from the data, then keeps its constant, and `n` is recognized wherever
/// it is copied to.
class ElementTracer {
public:
  void trace(const Node &composite);
  /// The element at a row-major position: an expression of symbols if it is known, and otherwise
  /// a load from the tensor that first held it. That load names the element; it may be out of
  /// reach.
  Expr origin(const Value &value, int64_t position) const;

private:
  Expr follow(const Expr &element) const;

  std::unordered_map<Value, Exprs> origins;
};

/// A load of the element at a row-major position.
Expr elementAt(const Value &value, const Expr &position);

} // namespace modelc
