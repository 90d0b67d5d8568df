#include "ir/expr/namesake.h"

#include "ir/expr/expr_node.h"

#include <unordered_set>

namespace modelc {

Expr namesake(std::string name, Interval range, size_t number) {
  // A plain symbol has the scalar 0.
  return intern({.op = Op::Symbol,
                 .dtype = DType::Index,
                 .scalar = Scalar::ofInteger(static_cast<int64_t>(number) + 1),
                 .name = std::move(name),
                 .bounds = range});
}

Exprs oneOfEachName(Exprs symbols) {
  std::unordered_set<std::string> seen;
  std::erase_if(symbols, [&](const Expr &symbol) { return !seen.insert(symbol.name()).second; });
  return symbols;
}

} // namespace modelc
