// Prints sizes that depend on dynamic dimensions as the formulas that the graph JSON and the C API
// report.
#pragma once

#include "ir/expr/expr_printer.h"
#include "plan/plan.h"

namespace modelc {

/// Part of the graph JSON's format: a formula of up to this many characters uses no names.
constexpr size_t longestInlineFormula = 4096;

/// Writes a formula in full if it is short enough, and otherwise in terms of named parts.
class Formulas {
public:
  struct Definition {
    std::string name;
    std::string text;
  };

  /// Writes the outputs' extents first, so that every Formulas of one plan names their parts alike.
  explicit Formulas(const Plan &plan);
  Formulas(const Formulas &) = delete;
  Formulas &operator=(const Formulas &) = delete;

  const std::string &textOf(const Expr &e);
  /// Each uses only names that come before it.
  const std::vector<Definition> &definitions() const { return named; }

private:
  std::optional<std::string> nameIfLong(const Expr &e, const std::string &text);

  std::string prefix = "formula#";
  ExprPrinter withNames;
  std::vector<Definition> named;
  std::unordered_map<Expr, std::string> texts;
};

} // namespace modelc
