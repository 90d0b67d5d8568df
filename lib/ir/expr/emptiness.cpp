#include "ir/expr/emptiness.h"

#include "ir/expr/rewrite.h"

#include <algorithm>

namespace modelc {
namespace {

bool empties(const Expr &symbol, const Expr &size) { return substitute(size, {{symbol, 0}}).is(0); }

} // namespace

Exprs symbolsThatEmpty(const Expr &size) {
  Exprs symbols = collect({size}, Op::Symbol);
  if (symbols.size() > mostSymbolsTried)
    return {};
  std::erase_if(symbols, [&](const Expr &symbol) {
    return symbol.bounds().min != 0 || !empties(symbol, size);
  });
  return symbols;
}

Exprs symbolsThatEmpty(const Values &tensors) {
  Exprs common = tensors.empty() ? Exprs{} : symbolsThatEmpty(tensors[0].size());
  for (size_t i = 1; i < tensors.size() && !common.empty(); ++i) {
    const Exprs own = symbolsThatEmpty(tensors[i].size());
    std::erase_if(common, [&](const Expr &symbol) { return !std::ranges::contains(own, symbol); });
  }
  return common;
}

Expr zeroIfAny(const Exprs &symbols, const Expr &count) {
  Expr result = count;
  for (const Expr &symbol : symbols)
    if (!empties(symbol, count))
      result = result * min(symbol, 1);
  return result;
}

bool isAlwaysEmpty(const Value &tensor) {
  // In a branch that is never taken, an extent may be negative.
  const auto isNeverPositive = [](const Expr &count) { return count.bounds().max <= 0; };
  return std::ranges::any_of(tensor.shape(), isNeverPositive) || isNeverPositive(tensor.size());
}

} // namespace modelc
