#include "fusion/in_place.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// The tensor that the node copies, appends to or scatters into. Undefined if it does none.
Value updatedBy(const Node &node, std::optional<size_t> growingAxis) {
  const auto *join = node.as<Concat>();
  if (node.as<Scatter>() || (join && join->axis == growingAxis))
    return node.inputs[0];
  const auto *map = node.as<Map>();
  const bool copies = map && node.inputs.size() == 1 &&
                      node.inputs[0].shape() == node.outputs[0].shape() &&
                      map->value == node.inputs[0](map->axes);
  return copies ? node.inputs[0] : Value();
}

/// The room along an axis that grows. States of one length have the same, and so share kernels.
Expr capacityFor(const Expr &length) {
  return symbol(length.name() + "_capacity", {1, std::max<int64_t>(length.bounds().max, 2)});
}

/// The points of a Scatter, as those that pick a row and those that run along it in memory.
std::pair<Exprs, Exprs> rowsOf(const Scatter &scatter, const Shape &storage) {
  Exprs rows = concat(scatter.axes, scatter.ordered), along;
  Indices picking = scatter.indices;
  while (!rows.empty() && !picking.empty() && picking.back() == rows.back() &&
         rows.back().extent() == storage[picking.size() - 1]) {
    picking.pop_back();
    if (std::ranges::any_of(picking, [&](const Expr &e) { return dependsOn(e, rows.back()); }))
      break;
    along.insert(along.begin(), rows.back());
    rows.pop_back();
  }
  return {rows, along};
}

} // namespace

Values InPlaceState::written() const {
  return savedRows.defined() ? Values{storage, savedOffsets, savedRows} : Values{storage};
}

InPlaceFinder::InPlaceFinder(std::vector<Node> given, std::unordered_set<Value> pinned)
    : primitives(std::move(given)), pinned(std::move(pinned)) {
  for (const Node &node : primitives) {
    for (const Value &value : valuesRead(node))
      ++readerCounts[value];
    for (const Value &value : node.outputs)
      producers[value] = &node;
  }
}

std::expected<InPlaceState, std::string>
InPlaceFinder::find(const Value &input, const Value &output,
                    std::optional<size_t> growingAxis) const {
  InPlaceState state{.versions = {output}};
  const Node *scatter = nullptr;
  for (Value version = output; version != input; state.versions.push_back(version)) {
    const Node *node = producers.contains(version) ? producers.at(version) : nullptr;
    version = node ? updatedBy(*node, growingAxis) : Value();
    if (!version.defined() || output.hasMeasuredShape())
      return std::unexpected("its output is not its input with a part appended or overwritten");
    if (node->as<Scatter>() && (scatter || state.versions.size() > 1))
      return std::unexpected("it is changed again after a part has been overwritten");
    scatter = node->as<Scatter>() ? node : scatter;
    if (scatter &&
        (readerCounts.at(version) > 1 ||
         std::ranges::contains(loadedValues(expressionsOf(scatter->operation)), version)))
      return std::unexpected("what is overwritten is still needed");
  }
  if (std::ranges::any_of(state.versions, [&](const Value &v) { return pinned.contains(v); }))
    return std::unexpected("another partition, a loop or a custom operator needs it");
  std::ranges::reverse(state.versions);

  Shape shape = input.shape();
  if (growingAxis)
    shape[*growingAxis] = capacityFor(shape[*growingAxis]);
  state.storage = Value(input.name(), input.dtype(), shape);
  if (scatter) {
    const auto [rows, along] = rowsOf(*scatter->as<Scatter>(), shape);
    state.savedOffsets = Value(input.name() + ".saved_offsets", DType::Int64, {pointCount(rows)});
    state.savedRows =
        Value(input.name() + ".saved_rows", input.dtype(), {pointCount(rows), pointCount(along)});
  }
  return state;
}

bool InPlaceFinder::onlyAppends(const Value &input, const Value &output,
                                std::optional<size_t> growingAxis) const {
  Value version = output;
  // A Scatter may fill the room that a cache has just gained, as GroupQueryAttention's does.
  while (version != input && producers.contains(version) &&
         (growingAxis || !producers.at(version)->as<Scatter>()))
    version = updatedBy(*producers.at(version), growingAxis);
  return version == input;
}

std::optional<Exprs> steadyDimensions(const std::vector<InPlaceState> &states) {
  if (states.empty())
    return std::nullopt;
  Exprs sizes;
  for (const InPlaceState &state : states) {
    const Shape &before = state.versions.front().shape(), &after = state.versions.back().shape();
    for (size_t axis = 0; axis < before.size(); ++axis)
      sizes.insert(sizes.end(), {state.storage.shape()[axis], after[axis] - before[axis]});
    if (state.savedOffsets.defined())
      sizes.push_back(state.savedOffsets.size());
  }
  return collect(sizes, Op::Symbol);
}

bool changesWithEachToken(const Expr &size, const std::optional<Exprs> &steady) {
  return steady && !size.isMeasured() &&
         std::ranges::any_of(collect({size}, Op::Symbol), [&](const Expr &symbol) {
           return !std::ranges::contains(*steady, symbol);
         });
}

Loops savingOverwrittenRows(const InPlaceState &state, const Scatter &scatter) {
  const Shape &before = state.versions.front().shape(), &shape = state.storage.shape();
  const auto [rows, along] = rowsOf(scatter, shape);
  // A row that this run has appended needs no saving.
  Expr existed = true;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != before[axis])
      existed = scatter.indices[axis] < before[axis];
  const Expr offset = flatten(scatter.indices, shape);
  const Exprs points = concat(rows, along);
  return {.axes = points,
          .stores = {
              {state.savedRows, offsetAlong(points), state.storage.at(offset, 1, existed), existed},
              {state.savedOffsets, offsetAlong(rows),
               cast(DType::Int64, select(existed, offset - offsetAlong(along), -1)),
               equal(offsetAlong(along), 0)}}};
}

} // namespace modelc
