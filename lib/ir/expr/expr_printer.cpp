#include "ir/expr/expr_printer.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace modelc {
namespace {

/// Longer subexpressions are named if they are used twice, or a DAG could print exponentially.
constexpr size_t longestRepeatedText = 40;
/// A longer size tells the reader of a message nothing.
constexpr size_t longestSizeInMessage = 48;

bool isInfix(const Expr &e) {
  return e.op() >= Op::Add && e.op() <= Op::LessEqual && e.op() != Op::Min && e.op() != Op::Max;
}

std::string constantText(const Expr &e) {
  if (e.dtype() == DType::Bool)
    return e.is(1) ? "true" : "false";
  if (!isFloat(e.dtype()))
    return std::to_string(e.scalar().integer());
  if (e.dtype() == DType::Float64)
    return fmt::format("{}", e.scalar().real());
  return fmt::format("{}", static_cast<float>(e.scalar().real()));
}

/// Subtracts the size of `e`, as a tree, from `budget`. Stops early once the budget is spent.
bool fitsBudget(const Expr &e, int64_t &budget) {
  --budget;
  return budget >= 0 && std::ranges::all_of(e.operands(), [&](const Expr &operand) {
           return fitsBudget(operand, budget);
         });
}

/// What `compose` prints of the roots, and then the parts that it named on the way.
std::string withSharing(const Exprs &roots, const ExprNames &given,
                        const std::function<std::string(ExprPrinter &)> &compose) {
  std::unordered_map<Expr, int> uses;
  std::vector<std::string> definitions;
  ExprPrinter printer([&](const Expr &part, const std::string &text) -> std::optional<std::string> {
    if (uses[part] < 2 || text.size() <= longestRepeatedText)
      return std::nullopt;
    definitions.push_back(fmt::format("${} = {}", definitions.size(), text));
    return fmt::format("${}", definitions.size() - 1);
  });
  for (const auto &[part, name] : given) {
    printer.bind(part, name);
    uses[part] = 1; // So that it is not looked into.
  }
  const auto countUses = [&](this const auto &self, const Expr &part) -> void {
    if (++uses[part] == 1)
      for (const Expr &operand : part.operands())
        self(operand);
  };
  std::ranges::for_each(roots, countUses);
  std::string text = compose(printer);
  return definitions.empty() ? text
                             : fmt::format("{} where {}", text, fmt::join(definitions, ", "));
}

} // namespace

const std::string &ExprPrinter::print(const Expr &e) {
  if (const auto found = texts.find(e); found != texts.end())
    return found->second.text;
  for (const Expr &operand : e.operands())
    print(operand);
  std::string text = describe(e);
  std::optional<std::string> name = namer ? namer(e, text) : std::nullopt;
  return (texts[e] = name ? Text{std::move(*name), true} : Text{std::move(text)}).text;
}

std::string ExprPrinter::list(const Exprs &operands) const {
  std::string text;
  for (const Expr &operand : operands)
    text += (text.empty() ? "" : ", ") + texts.at(operand).text;
  return text;
}

std::string ExprPrinter::infix(const Expr &e) const {
  const bool isSum = e.op() == Op::Add || e.op() == Op::Sub;
  const bool isTight = e.dtype() == DType::Index && !isSum;
  std::string text;
  for (const Expr &operand : e.operands()) {
    const bool bindsTighter = isSum && operand.op() >= Op::Mul && operand.op() <= Op::Mod;
    auto [part, isName] = texts.at(operand);
    if (isInfix(operand) && !bindsTighter && !isName)
      part = fmt::format("({})", part);
    if (text.empty())
      text = part;
    else if (e.op() == Op::Add && e.dtype() == DType::Index && part.starts_with('-'))
      text += " - " + part.substr(part.starts_with("-1*") ? 3 : 1);
    else
      text += fmt::format("{0}{1}{0}{2}", isTight ? "" : " ", spelling(e.op()), part);
  }
  return text;
}

std::string ExprPrinter::describe(const Expr &e) const {
  switch (e.op()) {
  case Op::Constant:
    return constantText(e);
  case Op::Symbol:
  case Op::Variable:
    return e.name();
  case Op::Load:
    return fmt::format("{}[{}{}{}]", e.source().name(), list(indicesOf(e)),
                       e.lanes() > 1 ? fmt::format(" x{}", e.lanes()) : "",
                       predicateOf(e).is(1) ? "" : " if " + texts.at(predicateOf(e)).text);
  case Op::Cast:
    return fmt::format("{}({})", e.dtype(), list(e.operands()));
  case Op::Bitcast:
    return fmt::format("bitcast<{}>({})", e.dtype(), list(e.operands()));
  case Op::Pack:
    if (const auto element = uniformValue(e))
      return fmt::format("x{}({})", e.lanes(), texts.at(*element).text);
    [[fallthrough]];
  default:
    return isInfix(e) ? infix(e) : fmt::format("{}({})", spelling(e.op()), list(e.operands()));
  }
}

std::string exactText(const Expr &e, const ExprNames &given) { return exactList({e}, given); }

std::string exactList(const Exprs &items, const ExprNames &given) {
  return withSharing(items, given, [&](ExprPrinter &printer) {
    std::string text;
    for (const Expr &item : items)
      text += (text.empty() ? "" : ", ") + printer.print(item);
    return text;
  });
}

std::string exactText(const Store &store, const ExprNames &given) {
  return withSharing(expressionsOf({store}), given, [&](ExprPrinter &printer) {
    std::string text = fmt::format("{}[{}] = ", store.buffer.name(), printer.print(store.offset));
    text += printer.print(store.value);
    return store.predicate.is(1) ? text : text + " if " + printer.print(store.predicate);
  });
}

std::string exactText(const Exprs &list) {
  std::string text;
  for (const Expr &e : list)
    text += (text.empty() ? "" : ",") + exactText(e);
  return fmt::format("[{}]", text);
}

std::optional<std::string> inlineText(const Expr &e, size_t limit) {
  auto budget = static_cast<int64_t>(limit); // Each node takes a character at least.
  if (!fitsBudget(e, budget))
    return std::nullopt;
  std::string text = ExprPrinter().print(e);
  return text.size() <= limit || e.operands().empty() ? std::optional(text) : std::nullopt;
}

std::string toString(const Expr &e) {
  if (e.dtype() != DType::Index)
    return exactText(e);
  return e.isMeasured() || e.readsMemory() ? "?"
                                           : inlineText(e, longestSizeInMessage).value_or("?");
}

} // namespace modelc
