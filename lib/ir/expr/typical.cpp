#include "ir/expr/typical.h"

#include "ir/expr/expr_node.h"
#include "ir/expr/rewrite.h"
#include "support/error.h"

#include <algorithm>

namespace modelc {
namespace {

bool hasTypicalValue(const Expr &symbol) { return symbol.get()->typical > 0; }

} // namespace

Expr withTypicalValue(const Expr &symbol, int64_t value) {
  ExprNode node = *symbol.get();
  node.typical = value;
  return intern(std::move(node));
}

int64_t typicalValue(const Expr &size, int64_t assumedExtent) {
  if (size.isConstant())
    return *size.asInteger();
  Substitution values;
  for (const Expr &symbol : collect({size}, Op::Symbol))
    values[symbol] = clamp(hasTypicalValue(symbol) ? symbol.get()->typical : assumedExtent,
                           symbol.bounds().min, symbol.bounds().max);
  try {
    return std::min(substitute(size, values).asInteger().value_or(largestEstimate),
                    largestEstimate);
  } catch (const Error &) {
    // The guesses of many dimensions overflow when multiplied, which is no fault of the model.
    return largestEstimate;
  }
}

std::optional<int64_t> statedValue(const Expr &size) {
  if (!std::ranges::all_of(collect({size}, Op::Symbol), hasTypicalValue))
    return std::nullopt;
  return typicalValue(size);
}

} // namespace modelc
