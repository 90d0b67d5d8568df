#include "fusion/passes/kernel_pass.h"
#include "ir/expr/rewrite.h"

namespace modelc {
namespace {

std::unordered_set<Expr> sharedProducts(const Exprs &roots) {
  std::unordered_map<Expr, int> uses;
  std::unordered_set<Expr> shared;
  const auto use = [&](const Expr &e) {
    const Expr &product = e.op() == Op::Neg ? e.operand(0) : e;
    if (product.op() == Op::Mul && isFloat(product.dtype()) && ++uses[e] > 1)
      shared.insert(product);
  };
  for (const Expr &root : roots)
    use(root);
  visit(roots, [&](const Expr &e) {
    for (const Expr &operand : e.operands())
      use(operand);
  });
  return shared;
}

bool fenceSharedProducts(Loops &loops) {
  const Exprs roots = loops.expressions();
  const std::unordered_set<Expr> shared = sharedProducts(roots);
  if (shared.empty())
    return false;
  Substitution fenced;
  visit(roots, [&](const Expr &e) {
    Exprs operands;
    for (const Expr &operand : e.operands())
      operands.push_back(fenced.at(operand));
    const Expr rebuilt = withOperands(e, std::move(operands));
    fenced[e] = shared.contains(e) ? fence(rebuilt) : rebuilt;
  });
  loops.change([&](const Expr &e) { return fenced.at(e); });
  return true;
}

} // namespace

/// Keeps a multiplication that is used more than once from being contracted into an FMA. Otherwise
/// one use would see it rounded and another not, and `x * s - max(x * s)` could be far from zero.
bool roundSharedProducts(FusedProgram &program, const PassTarget &) {
  bool changed = false;
  forEachKernel(program.nodes, [&](FusedKernel &kernel) {
    if (auto *loops = kernel.as<Loops>())
      changed |= fenceSharedProducts(*loops);
    if (auto *product = kernel.as<Product>()) {
      Loops epilogue{.stores = std::move(product->epilogue)};
      changed |= fenceSharedProducts(epilogue);
      product->epilogue = std::move(epilogue.stores);
    }
  });
  return changed;
}

} // namespace modelc
