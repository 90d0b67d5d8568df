#include "fusion/passes/round_shared_products.h"

#include "ir/expr/rewrite.h"

#include <unordered_set>

namespace modelc {

void roundSharedProducts(FusedKernel &kernel) {
  const Exprs roots = kernel.expressions();
  std::unordered_map<Expr, int> uses;
  std::unordered_set<Expr> shared;
  const auto use = [&](const Expr &e) {
    const Expr &product = e.op() == Op::Neg ? e.operand(0) : e;
    if (++uses[e] > 1 && product.op() == Op::Mul && isFloat(product.dtype()))
      shared.insert(product);
  };
  for (const Expr &root : roots)
    use(root);
  visit(roots, [&](const Expr &e) {
    for (const Expr &operand : e.operands())
      use(operand);
  });
  if (shared.empty())
    return;

  Substitution rounded;
  visit(roots, [&](const Expr &e) {
    Exprs operands;
    for (const Expr &operand : e.operands())
      operands.push_back(rounded.at(operand));
    const Expr rebuilt = withOperands(e, std::move(operands));
    rounded[e] = shared.contains(e) ? fence(rebuilt) : rebuilt;
  });
  FusedKernel changed = kernel;
  changed.change([&](const Expr &e) { return rounded.at(e); });
  kernel.sweeps = std::move(changed.sweeps);
  kernel.stores = std::move(changed.stores);
  kernel.sweptStores = std::move(changed.sweptStores);
}

} // namespace modelc
