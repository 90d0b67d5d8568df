#include "fusion/passes/kernel_pass.h"
#include "interpreter/interpreter.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// The one axis along which `e` varies, if it is float32 arithmetic on constant lists.
std::optional<Expr> axisOfParameter(const Expr &e) {
  if (e.dtype() != DType::Float32 || e.op() == Op::Load || !isKnownWhenCompiling(e) ||
      e.checksIndices())
    return std::nullopt;
  const Exprs axes = collect({e}, Op::Variable);
  const auto isAsLong = [&](const Value &list) { return list.size() == axes[0].extent(); };
  if (axes.size() != 1 || !e.readsMemory() || !std::ranges::all_of(loadedValues({e}), isAsLong))
    return std::nullopt;
  return axes[0];
}

/// Replaces the largest such expressions that take a square root.
Expr foldRoots(const Expr &e, const std::string &name) {
  Substitution tables;
  Exprs pending{e};
  std::unordered_set<Expr> seen;
  while (!pending.empty()) {
    const Expr part = pending.back();
    pending.pop_back();
    if (!seen.insert(part).second || collect({part}, Op::Sqrt).empty())
      continue;
    if (const std::optional<Expr> axis = axisOfParameter(part))
      tables[part] = Value(name, evaluate(Map{{*axis}, part}))({*axis});
    else
      pending = concat(std::move(pending), part.operands());
  }
  return substitute(e, tables);
}

} // namespace

/// Works out a BatchNormalization's 1 / sqrt(variance + epsilon) for each channel when compiling.
/// With the channels last, a kernel would do so again for every pixel.
bool foldParameters(FusedProgram &program, const PassTarget &) {
  bool changed = false;
  for (Node &node : program.primitives) {
    auto *map = std::get_if<Map>(&node.operation);
    const Expr folded = map ? foldRoots(map->value, node.outputs[0].name() + ".factor") : Expr();
    if (!map || folded == map->value)
      continue;
    map->value = folded;
    node.inputs = valuesRead(node);
    changed = true;
  }
  return changed;
}

} // namespace modelc
