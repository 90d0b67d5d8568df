#include "plan/formulas.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// A shorter part reads better than a name would.
constexpr size_t longestUnnamedPart = 60;

} // namespace

Formulas::Formulas(const Plan &plan) : withNames(std::bind_front(&Formulas::nameIfLong, this)) {
  while (std::ranges::any_of(plan.symbols,
                             [&](const Expr &symbol) { return symbol.name().starts_with(prefix); }))
    prefix += '#';
  for (const Buffer &output : plan.outputs)
    for (const Expr &extent : output.value.shape())
      textOf(extent);
}

const std::string &Formulas::textOf(const Expr &e) {
  const auto [entry, isNew] = texts.try_emplace(e);
  if (isNew) {
    const std::optional<std::string> whole = inlineText(e, longestInlineFormula);
    entry->second = whole ? *whole : withNames.print(e);
  }
  return entry->second;
}

std::optional<std::string> Formulas::nameIfLong(const Expr &e, const std::string &text) {
  // Names stand for whole numbers, so a float is written out wherever it is used.
  if (text.size() <= (isFloat(e.dtype()) ? longestInlineFormula : longestUnnamedPart) ||
      e.operands().empty())
    return std::nullopt;
  return named.emplace_back(fmt::format("{}{}", prefix, named.size()), text).name;
}

} // namespace modelc
