#include "fusion/fuse.h"
#include "fusion/passes/kernel_pass.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// The axes of a primitive whose results can each be computed alone. Null for any other.
Exprs *independentAxesOf(Operation &operation) {
  if (auto *map = std::get_if<Map>(&operation))
    return &map->axes;
  if (auto *matMul = std::get_if<MatMul>(&operation))
    return &matMul->axes;
  auto *reduce = std::get_if<Reduce>(&operation);
  return reduce && !reduce->isRunning ? &reduce->axes : nullptr;
}

/// Goes through the primitives backwards, so that it meets all readers of a tensor before its
/// writer.
class Narrower {
public:
  Narrower(FusedProgram &program, Exprs lengths)
      : lengths(std::move(lengths)), neededWhole(pinnedValues(program)) {
    for (Node &node : program.primitives | std::views::reverse) {
      narrow(node);
      noteReads(node);
    }
    for (Node &node : program.primitives)
      redirectLoads(node);
  }

  bool changed() const { return !narrowed.empty(); }

private:
  std::optional<size_t> lastAxisOf(const Expr &load) const {
    const Shape &shape = load.source().shape();
    const Indices at = indicesOf(load);
    for (size_t axis = 0; axis < at.size(); ++axis)
      if (std::ranges::contains(lengths, shape[axis]) && at[axis] == shape[axis] - 1)
        return axis;
    return std::nullopt;
  }

  void noteReads(Node &node) {
    if (!independentAxesOf(node.operation)) {
      const Values read = valuesRead(node);
      return neededWhole.insert(read.begin(), read.end());
    }
    for (const Expr &load : collect(expressionsOf(node.operation), Op::Load)) {
      const std::optional<size_t> axis = lastAxisOf(load);
      if (!axis || lastAxes.try_emplace(load.source(), *axis).first->second != *axis)
        neededWhole.insert(load.source());
    }
  }

  void narrow(Node &node) {
    Exprs *axes = independentAxesOf(node.operation);
    // A bad index must fail the run wherever it is.
    if (!axes || node.outputs.size() > 1 || neededWhole.contains(node.outputs[0]) ||
        !lastAxes.contains(node.outputs[0]) ||
        std::ranges::any_of(expressionsOf(node.operation), &Expr::checksIndices))
      return;
    const Value whole = node.outputs[0];
    Expr &position = (*axes)[lastAxes.at(whole)];
    changeExpressions(node.operation, [&](const Expr &e) {
      return substitute(e, {position}, {position.extent() - 1});
    });
    position = axis(position.name(), 1);
    narrowed[whole] = node.outputs[0] = Value(whole.name(), whole.dtype(), extentsOf(*axes));
  }

  void redirectLoads(Node &node) const {
    if (!independentAxesOf(node.operation))
      return;
    changeExpressions(node.operation, [&](const Expr &e) {
      return rewriteLoads(e, [&](const Expr &load) {
        const auto found = narrowed.find(load.source());
        return found == narrowed.end()
                   ? load
                   : predicated(predicateOf(load), found->second(indicesOf(load)));
      });
    });
    node.inputs = loadedValues(expressionsOf(node.operation));
  }

  /// The extents that --last-token has required not to be 0.
  Exprs lengths;
  std::unordered_set<Value> neededWhole;
  /// For a tensor that is read at the last position of an axis, that axis.
  std::unordered_map<Value, size_t> lastAxes;
  std::unordered_map<Value, Value> narrowed;
};

} // namespace

/// Computes only the last position of each tensor whose other positions are read by nothing but an
/// output that --last-token cuts. In a decoder, that is all after the last layer's keys and values.
bool computeLastTokenOnly(FusedProgram &program, const PassTarget &) {
  Exprs lengths;
  for (const Node &node : program.primitives)
    if (std::ranges::contains(node.origins, lastTokenOperator, &Origin::opType))
      for (const Value &input : node.inputs)
        // A measured length is found to be 0 only after the kernels that would rely on it.
        if (const Expr &length = input.shape()[1]; !length.is(1) && !length.isMeasured())
          lengths.push_back(length);
  return !lengths.empty() && Narrower(program, lengths).changed();
}

} // namespace modelc
