// Keeps a run on empty tensors from costing as much as their other axes would suggest.
#include "fusion/passes/kernel_pass.h"
#include "ir/expr/emptiness.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// The dimensions that make some work useless if any one of them is 0. Nothing if the work is
/// useless in every run.
using Gates = std::optional<Exprs>;

/// Work that serves two purposes is useless only where both are.
Gates common(Gates a, const Gates &b) {
  if (!a || !b)
    return a ? a : b;
  std::erase_if(*a, [&](const Expr &symbol) { return !std::ranges::contains(*b, symbol); });
  return a;
}

Exprs without(Exprs symbols, const Exprs &others) {
  std::erase_if(symbols, [&](const Expr &e) { return std::ranges::contains(others, e); });
  return symbols;
}

bool hasOnlyKernels(const FusedNodes &nodes) {
  return std::ranges::all_of(
      nodes, [](const FusedNode &node) { return std::holds_alternative<FusedKernel>(node); });
}

/// Goes through the nodes backwards, so that it meets all readers of a tensor before its writers.
class EmptyWork {
public:
  EmptyWork(FusedNodes &nodes, const Values &outputs) {
    forEachKernel(nodes, [&](const FusedKernel &kernel) {
      for (const Value &result : kernel.writes())
        ++storeCounts[result];
    });
    pin(outputs);
    survey(nodes);
  }

  /// For each temporary that could be useless without being empty, one that is empty then.
  Retyping replacements;
  /// Whether a kernel was dropped, or a loop shortened.
  bool changed = false;

private:
  void pin(const Values &values) {
    for (const Value &value : values)
      gatesOfReaders[value] = Exprs{};
  }

  void survey(FusedNodes &nodes) {
    KernelSet useless;
    for (FusedNode &node : nodes | std::views::reverse) {
      if (auto *control = std::get_if<FusedControl>(&node))
        survey(*control);
      else if (const auto &kernel = std::get<FusedKernel>(node); !survey(kernel))
        useless.insert(&kernel);
    }
    changed |= eraseKernels(nodes, useless);
  }

  /// The gates under which the kernel writes nothing to `result`, once that has been shrunk.
  Gates gatesOf(const Value &result, const FusedKernel &kernel) {
    const Gates &given = gatesOfReaders[result];
    if (!given || result.size().is(0))
      return std::nullopt;
    Exprs own = symbolsThatEmpty(result.size());
    std::erase_if(own, [](const Expr &symbol) { return symbol.isMeasured(); });
    // The kernel is only skipped if symbolsThatEmpty() will see the gates in the shrunk size.
    const bool staysVisible =
        collect(concat(*given, {result.size()}), Op::Symbol).size() <= mostSymbolsTried;
    const bool mayShrink = kernel.as<Loops>() && storeCounts[result] == 1 &&
                           !result.size().isConstant() && staysVisible;
    return mayShrink ? concat(own, without(*given, own)) : own;
  }

  /// Returns whether the kernel is of use in any run.
  bool survey(const FusedKernel &kernel) {
    const Values results = kernel.writes();
    Gates gates;
    for (const Value &result : results)
      gates = common(gates, gatesOf(result, kernel));
    if (!gates)
      return false;
    for (const Value &result : results)
      shrink(result, *gates);
    for (const Value &value : kernel.reads())
      gatesOfReaders[value] = common(gatesOfReaders[value], gates);
    // Other kernels may pack the operands of a product, and would read them whole.
    if (const auto *product = kernel.as<Product>())
      pin(loadedValues({product->lhs, product->rhs}));
    else if (kernel.as<Attention>() || kernel.as<Trees>())
      pin(kernel.reads());
    return true;
  }

  void shrink(const Value &result, const Exprs &gates) {
    const Exprs missing = without(gates, symbolsThatEmpty(result.size()));
    if (missing.empty() || result.size().isConstant() || storeCounts[result] != 1)
      return;
    Shape shape = result.shape();
    shape[0] = zeroIfAny(missing, shape[0]);
    replacements.try_emplace(result, result.name(), result.dtype(), shape);
  }

  void survey(FusedControl &control) {
    pin(valuesUsed(control));
    survey(control.body);
    auto *loop = std::get_if<Loop>(&control.node.operation);
    if (!loop || !loop->symbols.empty() || loop->tripCount.bounds().max <= 1 ||
        !hasOnlyKernels(control.body))
      return;
    Values results = control.node.outputs;
    std::erase_if(results,
                  [](const Value &value) { return value.isToken() || value.size().is(0); });
    const Expr trips = results.empty() ? 0 : zeroIfAny(symbolsThatEmpty(results), loop->tripCount);
    changed |= std::exchange(loop->tripCount, trips) != trips;
  }

  std::unordered_map<Value, int> storeCounts;
  std::unordered_map<Value, Gates> gatesOfReaders;
};

} // namespace

/// Makes a temporary tensor empty in the runs in which all that is computed from it is empty, such
/// as the mask for a batch of no sentences. Its kernel then has nothing to write. Likewise a loop
/// whose results are all empty makes no trips. Drops the kernels that are useless in every run.
bool skipEmptyWork(FusedProgram &program, const PassTarget &) {
  const EmptyWork found(program.nodes, program.outputs);
  retype(program, found.replacements);
  return found.changed || !found.replacements.empty();
}

} // namespace modelc
