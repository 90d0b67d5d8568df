// Distinct symbols that share a name, for dimensions that a model names alike though they need not
// be equal in every run. See SharedAxes.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

/// Like symbol(), but symbols of one name are equal only if they also have the same `number`.
Expr namesake(std::string name, Interval range, size_t number);

/// The first symbol of each name: the dimensions as a user knows them.
Exprs oneOfEachName(Exprs symbols);

} // namespace modelc
