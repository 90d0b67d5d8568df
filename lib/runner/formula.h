// Evaluates the formulas by which the graph JSON gives sizes that depend on dynamic dimensions.
#pragma once

#include "runner/port_info.h"

#include <nlohmann/json_fwd.hpp>

namespace modelc {

/// The value of a size as the graph JSON writes it, such as "64*batch*((length + 3)/4)".
/// Nothing if it names a dimension that is not given, or is not a formula.
std::optional<double> evaluateFormula(std::string_view formula, const DimensionValues &dimensions);

/// The dimensions, and the value of each named formula of `graph` that follows from them.
DimensionValues withFormulas(DimensionValues dimensions, const nlohmann::json &graph);

} // namespace modelc
