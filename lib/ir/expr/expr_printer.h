// Prints expressions. An expression is a DAG, whose text as a tree can be exponentially long, so
// these functions either name the shared parts or stop at a limit.
#pragma once

#include "ir/expr/rewrite.h"
#include "ir/expr/store.h"

namespace modelc {

/// Prints each subexpression once, and remembers the text.
class ExprPrinter {
public:
  /// Called with each new subexpression and its text, operands first. It may return a name for it.
  using Namer = std::function<std::optional<std::string>(const Expr &, const std::string &text)>;

  explicit ExprPrinter(Namer namer = {}) : namer(std::move(namer)) {}

  /// From now on `e` is printed as `name`.
  void bind(const Expr &e, std::string name) { texts[e] = {std::move(name), true}; }
  const std::string &print(const Expr &e);

private:
  struct Text {
    std::string text;
    bool isName = false;
  };

  std::string describe(const Expr &e) const;
  std::string infix(const Expr &e) const;
  std::string list(const Exprs &operands) const;

  Namer namer;
  std::unordered_map<Expr, Text> texts;
};

using ExprNames = std::vector<std::pair<Expr, std::string>>;

/// Names the long parts that are used twice: "$0 * $0 where $0 = ...".
std::string exactText(const Expr &e, const ExprNames &given = {});
/// Several, with commas between, that share their named parts.
std::string exactList(const Exprs &items, const ExprNames &given = {});
/// "y[i] = x[i] if i < n".
std::string exactText(const Store &store, const ExprNames &given = {});
/// "[batch,size#4.1]".
std::string exactText(const Exprs &list);

/// The text without names, unless it is longer than `limit`. That limit also bounds the time taken.
std::optional<std::string> inlineText(const Expr &e, size_t limit);

} // namespace modelc
