// Evaluates the formulas by which the graph JSON gives sizes that depend on dynamic dimensions.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <optional>
#include <string>

namespace modelc {

/// Values of dynamic dimensions, by name.
using DimensionValues = std::map<std::string, int64_t>;

/// The value of a size as the graph JSON writes it, such as "64*batch*((length + 3)/4)".
/// Nothing if it names a dimension that is not given, or is not a formula.
std::optional<double> evaluateFormula(std::string_view formula, const DimensionValues &dimensions);

/// The same for a quantity, which is a number or a formula.
std::optional<double> evaluateQuantity(const nlohmann::json &quantity,
                                       const DimensionValues &dimensions);

/// The dimensions, and the value of each named formula of `graph` that follows from them.
DimensionValues withFormulas(DimensionValues dimensions, const nlohmann::json &graph);

} // namespace modelc
