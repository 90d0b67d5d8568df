#include "fusion/fused_kernel.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

Exprs expressionsOf(const Stores &stores) {
  Exprs expressions;
  for (const Store &store : stores)
    expressions.insert(expressions.end(), {store.offset, store.value, store.predicate});
  return expressions;
}

Exprs expressionsOf(const std::vector<Sweep> &sweeps) {
  Exprs expressions;
  for (const Sweep &sweep : sweeps)
    for (const Accumulator &accumulator : sweep)
      expressions.insert(expressions.end(), {accumulator.initial, accumulator.next});
  return expressions;
}

/// The Index expressions that are not themselves part of a sum or product.
Exprs wholeIndices(const Exprs &roots) {
  Exprs indices;
  const auto take = [&](const Exprs &candidates) {
    std::ranges::copy_if(candidates, std::back_inserter(indices),
                         [](const Expr &e) { return e.dtype() == DType::Index; });
  };
  take(roots);
  visit(roots, [&](const Expr &e) {
    if (e.dtype() != DType::Index || (e.op() != Op::Add && e.op() != Op::Mul))
      take(e.operands());
  });
  return indices;
}

bool canMerge(const FusedKernel &kernel, const Expr &outer, const Expr &inner) {
  return std::ranges::all_of(wholeIndices(kernel.expressions()), [&](const Expr &index) {
    const std::optional<Expr> outerStride = strideOf(index, outer);
    const std::optional<Expr> innerStride = strideOf(index, inner);
    return outerStride && innerStride && *outerStride == *innerStride * inner.extent();
  });
}

void coalesce(FusedKernel &kernel, Exprs &axes) {
  const Indices indices = indicesAlong(axes);
  kernel.change([&](const Expr &e) { return substitute(e, axes, indices); });
  std::erase_if(axes, [](const Expr &a) { return a.extent().is(1); });

  for (size_t i = axes.size(); i-- > 1;) {
    const Expr outer = axes[i - 1];
    const Expr inner = axes[i];
    if (!canMerge(kernel, outer, inner))
      continue;
    const Expr merged = axis(outer.name(), outer.extent() * inner.extent());
    kernel.change([&](const Expr &e) { return substitute(e, {outer, inner}, {0, merged}); });
    axes[i - 1] = merged;
    axes.erase(axes.begin() + i);
  }
}

} // namespace

Exprs FusedKernel::expressions() const {
  return concat(expressionsOf(sweeps), expressionsOf(concat(stores, sweptStores)));
}

void FusedKernel::change(const std::function<Expr(const Expr &)> &change) {
  for (Sweep &sweep : sweeps) {
    for (Accumulator &accumulator : sweep) {
      accumulator.initial = change(accumulator.initial);
      accumulator.next = change(accumulator.next);
    }
  }
  for (Stores *list : {&stores, &sweptStores})
    for (Store &store : *list)
      store = store.changed(change);
  matMul.reset();
  conv.reset();
}

void FusedKernel::retype(const std::unordered_map<Value, Value> &replacements) {
  const auto convertLoads = [&](const Expr &expression) {
    return rewrite(expression, [&](const Expr &e) {
      const auto found = e.op() == Op::Load ? replacements.find(e.source()) : replacements.end();
      return found == replacements.end()
                 ? e
                 : cast(e.dtype(), found->second.at(offsetOf(e), 1, predicateOf(e)));
    });
  };
  std::optional<MatMul> keptMatMul = std::move(matMul);
  std::optional<Conv> keptConv = std::move(conv);
  change(convertLoads);
  matMul = std::move(keptMatMul);
  if (matMul)
    for (Expr *operand : {&matMul->lhs, &matMul->rhs})
      *operand = convertLoads(*operand);
  conv = std::move(keptConv);
  if (conv)
    for (Map *operand : {&conv->image, &conv->filter})
      operand->value = convertLoads(operand->value);

  for (Stores *list : {&stores, &sweptStores})
    for (Store &store : *list)
      if (const auto found = replacements.find(store.buffer); found != replacements.end())
        store = {found->second, store.offset, cast(found->second.dtype(), store.value),
                 store.predicate};
  for (FusedKernel &feeder : feeders)
    feeder.retype(replacements);
}

Expr FusedKernel::flops() const {
  const int64_t perStep =
      matMul ? 2 : countOperations(concat(expressionsOf(sweeps), expressionsOf(sweptStores)));
  return product(extentsOf(axes)) *
         (product(extentsOf(reduced)) * perStep + countOperations(expressionsOf(stores)));
}

void forEachStepList(std::vector<FusedStep> &steps,
                     const std::function<void(std::vector<FusedStep> &)> &action) {
  action(steps);
  for (FusedStep &step : steps)
    if (auto *control = std::get_if<FusedControl>(&step))
      forEachStepList(control->body, action);
}

void dropEmptyKernels(std::vector<FusedStep> &steps) {
  std::erase_if(steps, [](const FusedStep &step) {
    const auto *kernel = std::get_if<FusedKernel>(&step);
    return kernel && kernel->stores.empty() && kernel->sweptStores.empty();
  });
}

Values valuesUsed(const FusedControl &control) {
  Values used = concat(valuesRead(control.node), control.node.outputs);
  if (const auto *loop = control.node.as<Loop>()) {
    for (const auto &[initial, current, next] : loop->states)
      used.insert(used.end(), {initial, next});
    for (const Loop::Stack &stack : loop->stacks)
      used.push_back(stack.slice);
  }
  return used;
}

FusedKernel kernelFor(const Map &map, const Value &result, Origins origins) {
  return {.axes = map.axes,
          .stores = {{result, flatten(map.axes, extentsOf(map.axes)), map.value}},
          .origins = std::move(origins)};
}

FusedKernel coalesceAxes(FusedKernel kernel) {
  coalesce(kernel, kernel.axes);
  coalesce(kernel, kernel.reduced);
  return kernel;
}

int64_t countOperations(const Exprs &expressions) {
  int64_t count = 0;
  visit(expressions, [&](const Expr &e) {
    count += e.op() >= Op::Add && e.op() != Op::Fence && e.dtype() != DType::Index &&
             e.dtype() != DType::Bool;
  });
  return count;
}

Expr recombineOffsets(const Expr &e) {
  return rewrite(e, [](const Expr &part) {
    return part.dtype() == DType::Index && part.op() == Op::Add ? recombine(part) : part;
  });
}

} // namespace modelc
