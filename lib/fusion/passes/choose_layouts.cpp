#include "fusion/fuse.h"
#include "fusion/passes/kernel_pass.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"

#include <algorithm>

namespace modelc {
namespace {

/// If the Map only permutes the outer axes of what it loads, the layout that makes it a plain copy.
std::optional<AxisOrder> orderUndoing(const Map &map) {
  const Indices indices = map.value.op() == Op::Load ? indicesOf(map.value) : Indices{};
  if (indices.empty() || !std::ranges::is_permutation(indices, indicesAlong(map.axes)) ||
      indices.back() != map.axes.back())
    return std::nullopt;
  AxisOrder order = rowMajor(indices.size());
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return indices[i].is(0) ? -1 : std::ranges::find(map.axes, indices[i]) - map.axes.begin();
  });
  return order;
}

/// Whether a Map blends the lines of a smaller tensor, as the last pass of an upsampling does.
bool blendsLinesOf(const Map &map, const Expr &load) {
  const Value &source = load.source();
  const Indices indices = indicesOf(load);
  return map.value.op() != Op::Load && source.rank() == map.axes.size() && !indices.empty() &&
         indices.back() == map.axes.back() && std::ranges::any_of(indices, &Expr::readsMemory) &&
         typicalValue(source.size()) < typicalValue(pointCount(map.axes));
}

class LayoutChooser {
public:
  explicit LayoutChooser(FusedProgram &program)
      : layouts(program.layouts), pinned(pinnedValues(program)) {
    visit(program.primitives);
  }

  bool changed = false;

private:
  void visit(const std::vector<Node> &primitives) {
    for (const Node &node : primitives) {
      if (const auto *loop = node.as<Loop>())
        visit(loop->body);
      else if (node.as<Conv>())
        choose(node.outputs[0], channelsLast(node.outputs[0].rank()));
      else if (node.as<MatMul>())
        products.insert(node.outputs[0]);
      else if (const auto *map = node.as<Map>(); map && products.contains(map->value.source()))
        if (std::optional<AxisOrder> order = orderUndoing(*map))
          choose(map->value.source(), std::move(*order));
      if (const auto *map = node.as<Map>(); map && pinned.contains(node.outputs[0]))
        transposeBeforeUpsampling(*map);
    }
  }

  /// What leaves the region is row-major, and it costs less to make it so while it is small.
  void transposeBeforeUpsampling(const Map &map) {
    for (const Expr &load : collect({map.value}, Op::Load))
      if (blendsLinesOf(map, load))
        choose(load.source(), rowMajor(map.axes.size()));
  }

  void choose(const Value &value, AxisOrder order) {
    if (pinned.contains(value))
      return;
    layouts.set(value, std::move(order));
    changed = true;
  }

  Layouts &layouts;
  const std::unordered_set<Value> pinned;
  std::unordered_set<Value> products;
};

} // namespace

/// Chooses the layouts of products, which fusion then passes on to what is computed from them.
/// A convolution writes channels last, so that its vectors are contiguous. A MatMul can write its
/// rows anywhere at no cost, so it writes them where a following Transpose wants them: this is how
/// attention's heads merge without a copy.
bool chooseLayouts(FusedProgram &program, const PassTarget &) {
  return LayoutChooser(program).changed;
}

} // namespace modelc
