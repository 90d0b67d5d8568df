#include "fusion/passes/skip_empty_work.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// Each try rebuilds the size, and one that joins hundreds of inputs hangs on none of them alone.
constexpr size_t mostSymbolsTried = 16;

/// Some dimensions, any of which being 0 makes something useless. Nothing if it is useless anyway.
using Gates = std::optional<Exprs>;

/// For what serves two purposes, the gates that close both.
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

void forEachKernel(std::vector<FusedStep> &steps,
                   const std::function<void(FusedKernel &)> &action) {
  forEachStepList(steps, [&](std::vector<FusedStep> &list) {
    for (FusedStep &step : list)
      if (auto *kernel = std::get_if<FusedKernel>(&step))
        action(*kernel);
  });
}

bool hasOnlyKernels(const std::vector<FusedStep> &steps) {
  return std::ranges::all_of(
      steps, [](const FusedStep &step) { return std::holds_alternative<FusedKernel>(step); });
}

/// Goes through the steps backwards, so that it meets all readers of a tensor before its writers.
class IdleWork {
public:
  IdleWork(std::vector<FusedStep> &steps, const Values &outputs) {
    forEachKernel(steps, [&](const FusedKernel &kernel) {
      for (const Store &store : concat(kernel.stores, kernel.sweptStores))
        ++storeCounts[store.buffer];
    });
    pin(outputs);
    survey(steps);
  }

  /// For each temporary that could be useless without being empty, one that is empty then.
  std::unordered_map<Value, Value> replacements;

private:
  void pin(const Values &values) {
    for (const Value &value : values)
      gatesOfReaders[value] = Exprs{};
  }

  void survey(std::vector<FusedStep> &steps) {
    for (FusedStep &step : steps | std::views::reverse) {
      if (auto *kernel = std::get_if<FusedKernel>(&step))
        survey(*kernel);
      else
        survey(std::get<FusedControl>(step));
    }
    dropEmptyKernels(steps);
  }

  /// Those that leave the kernel nothing to write there, once the result has been shrunk.
  Gates gatesOf(const Value &result, const FusedKernel &kernel) {
    const Gates &given = gatesOfReaders[result];
    if (!given || result.size().is(0))
      return std::nullopt;
    Exprs own = symbolsThatEmpty(result.size());
    std::erase_if(own, [](const Expr &symbol) { return symbol.isMeasured(); });
    // The kernel is only skipped if symbolsThatEmpty() will see the gates in the shrunk size.
    const bool staysVisible =
        collect(concat(*given, {result.size()}), Op::Symbol).size() <= mostSymbolsTried;
    const bool mayShrink =
        !kernel.matMul && storeCounts[result] == 1 && !result.size().isConstant() && staysVisible;
    return mayShrink ? concat(own, without(*given, own)) : own;
  }

  void survey(FusedKernel &kernel) {
    const Stores stores = concat(kernel.stores, kernel.sweptStores);
    Gates gates;
    for (const Store &store : stores)
      gates = common(gates, gatesOf(store.buffer, kernel));
    if (!gates) {
      kernel = {};
      return;
    }
    for (const Store &store : stores)
      shrink(store.buffer, *gates);
    for (const Value &value : loadedValues(kernel.expressions()))
      gatesOfReaders[value] = common(gatesOfReaders[value], gates);
    // Other kernels may pack the operands of a product, and would read them whole.
    if (kernel.matMul)
      pin(loadedValues({kernel.matMul->lhs, kernel.matMul->rhs}));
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
    loop->tripCount = results.empty() ? 0 : zeroIfAny(symbolsThatEmpty(results), loop->tripCount);
  }

  std::unordered_map<Value, int> storeCounts;
  std::unordered_map<Value, Gates> gatesOfReaders;
};

bool empties(const Expr &symbol, const Expr &size) { return substitute(size, {{symbol, 0}}).is(0); }

} // namespace

Exprs symbolsThatEmpty(const Expr &size) {
  Exprs symbols = collect({size}, Op::Symbol);
  if (symbols.size() > mostSymbolsTried)
    return {};
  std::erase_if(symbols, [&](const Expr &symbol) {
    return symbol.bounds().min != 0 || !empties(symbol, size);
  });
  return symbols;
}

Exprs symbolsThatEmpty(const Values &tensors) {
  Gates gates;
  for (const Value &tensor : tensors)
    gates = common(gates, symbolsThatEmpty(tensor.size()));
  return gates.value_or(Exprs{});
}

Expr zeroIfAny(const Exprs &symbols, const Expr &count) {
  Expr result = count;
  for (const Expr &symbol : symbols)
    if (!empties(symbol, count))
      result = result * min(symbol, 1);
  return result;
}

void shrinkIdleWork(std::vector<FusedStep> &steps, const Values &outputs, Layouts &layouts) {
  const std::unordered_map<Value, Value> replacements = IdleWork(steps, outputs).replacements;
  if (replacements.empty())
    return;
  for (const auto &[whole, shrunk] : replacements)
    layouts.set(shrunk, layouts.of(whole));
  forEachKernel(steps, [&](FusedKernel &kernel) { kernel.retype(replacements); });
}

} // namespace modelc
