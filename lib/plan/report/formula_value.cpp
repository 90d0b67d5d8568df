#include "plan/report/formula_value.h"

#include "support/scanner.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <ranges>

namespace modelc {
namespace {

/// Sizes are whole, but one that is scaled, as by Resize, passes through floats.
struct Number {
  /// In order of promotion: a result has the later of its operands' kinds.
  enum class Kind : uint8_t { Whole, Float64, Float32 };

  double value = 0;
  Kind kind = Kind::Whole;

  Number as(Kind wanted) const {
    return {wanted == Kind::Float32 ? static_cast<float>(value) : value, wanted};
  }
};

template <class Operation> Number apply(Operation operation, Number a, Number b) {
  const Number::Kind kind = std::max(a.kind, b.kind);
  return Number{operation(a.as(kind).value, b.as(kind).value)}.as(kind);
}

Number divide(Number a, Number b) {
  const Number quotient = apply(std::divides(), a, b);
  return quotient.kind == Number::Kind::Whole ? Number{std::floor(quotient.value)} : quotient;
}

Number truth(bool holds) { return {holds ? 1.0 : 0.0}; }

class Evaluator {
public:
  Evaluator(std::string_view formula, const DimensionValues &dimensions)
      : scanner(formula), dimensions(dimensions) {}

  std::optional<double> evaluate() {
    const double value = formula().value;
    if (failed || !scanner.rest().empty() || !std::isfinite(value))
      return std::nullopt;
    return value;
  }

private:
  /// A condition inside another is always in parentheses.
  Number formula() {
    const Number left = sum();
    const auto excess = [&] { return apply(std::minus(), left, sum()).value; };
    if (scanner.accept("=="))
      return truth(excess() == 0);
    if (scanner.accept("<="))
      return truth(excess() <= 0);
    if (scanner.accept("<"))
      return truth(excess() < 0);
    if (scanner.accept("&"))
      return truth(sum().value + left.value == 2);
    if (scanner.accept("|"))
      return truth(sum().value + left.value > 0);
    return left;
  }

  Number sum() {
    Number total = product();
    while (true) {
      if (scanner.accept("+"))
        total = apply(std::plus(), total, product());
      else if (scanner.accept("-"))
        total = apply(std::minus(), total, product());
      else
        return total;
    }
  }

  Number product() {
    Number total = factor();
    while (true) {
      if (scanner.accept("*")) {
        total = apply(std::multiplies(), total, factor());
      } else if (scanner.accept("/")) {
        total = divide(total, factor());
      } else if (scanner.accept("%")) {
        const Number divisor = factor();
        total.value -= divisor.value * std::floor(total.value / divisor.value);
      } else {
        return total;
      }
    }
  }

  Number factor() {
    if (const std::optional<Number> result = call())
      return *result;
    // A name may hold any character, so match the known names, in reverse order to try the longest
    // first.
    const std::string rest(scanner.rest());
    const std::ranges::subrange candidates(dimensions.lower_bound(rest.substr(0, 1)),
                                           dimensions.upper_bound(rest));
    for (const auto &[name, value] : candidates | std::views::reverse)
      if (scanner.accept(name))
        return {static_cast<double>(value)};
    const std::optional<double> literal = scanner.real();
    failed = failed || !literal;
    return {literal.value_or(0)};
  }

  std::optional<Number> call() {
    if (scanner.accept("("))
      return lastArgument();
    if (scanner.accept("!("))
      return truth(lastArgument().value == 0);
    if (scanner.accept("index(") || scanner.accept("int64(") || scanner.accept("int32("))
      return Number{std::trunc(lastArgument().value)};
    if (scanner.accept("float32("))
      return lastArgument().as(Number::Kind::Float32);
    if (scanner.accept("float64("))
      return lastArgument().as(Number::Kind::Float64);
    if (const bool isFloor = scanner.accept("floor("); isFloor || scanner.accept("ceil(")) {
      const Number x = lastArgument();
      return Number{isFloor ? std::floor(x.value) : std::ceil(x.value), x.kind};
    }
    if (const bool isMin = scanner.accept("min("); isMin || scanner.accept("max(")) {
      const Number a = argument(), b = lastArgument();
      return apply([&](double x, double y) { return (x < y) == isMin ? x : y; }, a, b);
    }
    if (scanner.accept("select(")) {
      const Number condition = argument(), ifTrue = argument(), ifFalse = lastArgument();
      return (condition.value != 0 ? ifTrue : ifFalse).as(std::max(ifTrue.kind, ifFalse.kind));
    }
    return std::nullopt;
  }

  Number argument() { return formulaBefore(","); }
  Number lastArgument() { return formulaBefore(")"); }

  Number formulaBefore(std::string_view token) {
    const Number result = formula();
    failed = !scanner.accept(token) || failed;
    return result;
  }

  Scanner scanner;
  const DimensionValues &dimensions;
  bool failed = false;
};

} // namespace

std::optional<double> evaluateFormula(std::string_view formula, const DimensionValues &dimensions) {
  return Evaluator(formula, dimensions).evaluate();
}

std::optional<double> evaluateQuantity(const nlohmann::json &quantity,
                                       const DimensionValues &dimensions) {
  return quantity.is_string() ? evaluateFormula(quantity.get<std::string>(), dimensions)
                              : quantity.get<double>();
}

DimensionValues withFormulas(DimensionValues dimensions, const nlohmann::json &graph) {
  for (const nlohmann::json &formula : graph.value("formulas", nlohmann::json::array()))
    if (const auto value = evaluateFormula(formula.at("value").get<std::string>(), dimensions);
        value && *value == std::round(*value))
      dimensions[formula.at("name")] = std::llround(*value);
  return dimensions;
}

} // namespace modelc
