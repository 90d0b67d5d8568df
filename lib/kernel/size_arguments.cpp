#include "kernel/size_arguments.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace modelc {
namespace {

/// One division, limit or choice costs a kernel less than another argument would.
constexpr int deepestInlineFormula = 1;
/// A longer sum counts as one more level, so that what holds it is one argument and not many.
constexpr size_t mostInlineTerms = 8;

bool isPolynomial(const Expr &e) { return e.op() == Op::Add || e.op() == Op::Mul; }

/// How deeply operations on sizes nest, not counting sums and products.
class Nesting {
public:
  /// Nothing unless `e` is a formula of symbols alone.
  std::optional<int> of(const Expr &e) {
    if (const auto found = known.find(e); found != known.end())
      return found->second;
    return known[e] = measure(e);
  }

private:
  std::optional<int> measure(const Expr &e) {
    if (e.op() == Op::Variable || e.readsMemory() || e.checksIndices() || e.lanes() > 1)
      return std::nullopt;
    int deepest = 0;
    for (const Expr &operand : e.operands()) {
      const std::optional<int> depth = of(operand);
      if (!depth)
        return std::nullopt;
      deepest = std::max(deepest, *depth);
    }
    const bool nests =
        e.dtype() == DType::Index && e.operands().size() > (isPolynomial(e) ? mostInlineTerms : 0);
    return deepest + (nests ? 1 : 0);
  }

  std::unordered_map<Expr, std::optional<int>> known;
};

} // namespace

Exprs sizeArguments(const Exprs &expressions) {
  Exprs arguments;
  Nesting nesting;
  std::unordered_set<Expr> seen;
  const auto search = [&](this const auto &self, const Expr &e) -> void {
    if (!seen.insert(e).second)
      return;
    if (e.op() == Op::Symbol ||
        (e.dtype() == DType::Index && !isPolynomial(e) && nesting.of(e) > deepestInlineFormula))
      return arguments.push_back(e);
    for (const Expr &operand : e.operands())
      self(operand);
  };
  for (const Expr &e : expressions)
    search(e);
  return arguments;
}

} // namespace modelc
