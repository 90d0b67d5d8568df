// Traces each element of a small integer tensor back to its source. In a shape such as Concat(n,
// 64), where `n` comes from the data, 64 then stays a constant and copies of `n` are known to be
// equal.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

class ElementTracer {
public:
  void trace(const Node &composite);
  /// The element at a row-major position: an expression of symbols if it is known, and otherwise a
  /// load from the tensor that first held it. The load only identifies the element: that tensor may
  /// not be in scope.
  Expr origin(const Value &value, int64_t position) const;

private:
  Expr follow(const Expr &element) const;

  std::unordered_map<Value, Exprs> origins;
};

/// A load of the element at a row-major position.
Expr elementAt(const Value &value, const Expr &position);

} // namespace modelc
