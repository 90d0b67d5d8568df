#include "runner/formula.h"

#include "runner/scanner.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <ranges>

namespace modelc {
namespace {

class Evaluator {
public:
  Evaluator(std::string_view formula, const DimensionValues &dimensions)
      : scanner(formula), dimensions(dimensions) {}

  std::optional<double> evaluate() {
    const double value = formula();
    if (failed || !scanner.rest().empty() || !std::isfinite(value))
      return std::nullopt;
    return value;
  }

private:
  /// True is 1. Conditions inside conditions are always in parentheses.
  double formula() {
    const double left = sum();
    if (scanner.accept("=="))
      return left == sum();
    if (scanner.accept("<="))
      return left <= sum();
    if (scanner.accept("<"))
      return left < sum();
    if (scanner.accept("&"))
      return std::min(left, sum());
    if (scanner.accept("|"))
      return std::max(left, sum());
    return left;
  }

  double sum() {
    double value = product();
    while (true) {
      if (scanner.accept("+"))
        value += product();
      else if (scanner.accept("-"))
        value -= product();
      else
        return value;
    }
  }

  double product() {
    double value = factor();
    while (true) {
      if (scanner.accept("*")) {
        value *= factor();
      } else if (scanner.accept("/")) {
        value = std::floor(value / factor());
      } else if (scanner.accept("%")) {
        const double divisor = factor();
        value -= divisor * std::floor(value / divisor);
      } else {
        return value;
      }
    }
  }

  double factor() {
    if (scanner.accept("("))
      return closed(formula());
    if (scanner.accept("!("))
      return 1 - closed(formula());
    if (scanner.accept("select("))
      return choice();
    if (scanner.accept("min("))
      return fold([](double a, double b) { return std::min(a, b); });
    if (scanner.accept("max("))
      return fold([](double a, double b) { return std::max(a, b); });
    // A name may hold any character. In reverse order, it comes before the names it starts with.
    const std::string rest(scanner.rest());
    const std::ranges::subrange candidates(dimensions.lower_bound(rest.substr(0, 1)),
                                           dimensions.upper_bound(rest));
    for (const auto &[name, value] : candidates | std::views::reverse)
      if (scanner.accept(name))
        return static_cast<double>(value);
    const std::optional<int64_t> number = scanner.integer();
    failed = failed || !number;
    return static_cast<double>(number.value_or(0));
  }

  double choice() {
    const double condition = formula();
    const double ifTrue = afterComma();
    const double ifFalse = afterComma();
    return closed(condition != 0 ? ifTrue : ifFalse);
  }

  double afterComma() {
    failed = !scanner.accept(",") || failed;
    return formula();
  }

  double fold(double (*combine)(double, double)) {
    double value = sum();
    while (scanner.accept(","))
      value = combine(value, sum());
    return closed(value);
  }

  double closed(double value) {
    failed = !scanner.accept(")") || failed;
    return value;
  }

  Scanner scanner;
  const DimensionValues &dimensions;
  bool failed = false;
};

} // namespace

std::optional<double> evaluateFormula(std::string_view formula, const DimensionValues &dimensions) {
  return Evaluator(formula, dimensions).evaluate();
}

DimensionValues withFormulas(DimensionValues dimensions, const nlohmann::json &graph) {
  for (const nlohmann::json &formula : graph.value("formulas", nlohmann::json::array()))
    if (const auto value = evaluateFormula(formula.at("value").get<std::string>(), dimensions))
      dimensions[formula.at("name")] = std::llround(*value);
  return dimensions;
}

} // namespace modelc
