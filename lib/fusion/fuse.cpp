// Nodes are taken in order. Each becomes a view, joins a group that it reads from, or starts one.
#include "fusion/fuse.h"

#include "fusion/arguments.h"
#include "fusion/cost.h"
#include "fusion/nested_concats.h"
#include "fusion/timeline.h"
#include "fusion/views.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/error.h"
#include "support/overloaded.h"

#include <algorithm>

namespace modelc {
namespace {

using Slot = Timeline::Slot;

/// A tensor that goes into more Concats than this is copied into the rest.
constexpr size_t maxPartsPerGroup = 4;
/// A part that is stored in place makes a kernel of its own, since its offset is in the code. A
/// Concat of more parts than this copies them instead, as many to a kernel.
constexpr size_t maxPartsInPlace = 32;

/// Whether it reads no tensor whose layout is already settled.
bool fitsAnyLayout(const Expr &e) {
  return std::ranges::all_of(collect({e}, Op::Load), isRearrangeable);
}

/// The layout of the result in which updates that are contiguous stay so.
AxisOrder orderFollowingUpdates(const Scatter &scatter) {
  AxisOrder order = rowMajor(scatter.indices.size());
  if (scatter.update.op() == Op::Load)
    std::ranges::stable_partition(order, [&](size_t i) {
      return !std::ranges::contains(scatter.axes, scatter.indices[i]) ||
             strideOf(offsetOf(scatter.update), scatter.indices[i]) != 1;
    });
  return order;
}

/// A node's expressions, once it has found its group.
struct Placement {
  Slot *slot;
  Group::Alignment alignment;
  Exprs expressions;
};

/// Parts of a Concat that one kernel copies.
struct Batch {
  /// Each with its start along the axis.
  std::vector<std::pair<Value, Expr>> parts;
  Expr longest;
  size_t arguments = 0;

  bool hasRoomFor(const Values &tensors) const {
    return parts.size() < maxPartsInPlace && arguments + argumentsFor(tensors) <= mostLoadArguments;
  }
};

class Fuser {
public:
  Fuser(FusedProgram &program, bool enabled)
      : pinned(pinnedValues(program)), enabled(enabled), layouts(program.layouts) {
    for (const InPlaceState &state : program.states) {
      for (const Value &version : state.versions) {
        const Exprs axes = makeAxes("i", version.shape());
        views.add(version, {axes, state.storage(axes)}, {});
        states[version] = &state;
      }
    }
  }

  FusedNodes run(const std::vector<Node> &primitives) {
    addAll(primitives);
    return timeline.finish(pinned);
  }

private:
  void addAll(const std::vector<Node> &nodes) {
    if (enabled)
      nestings.merge(findNestedConcats(nodes, pinned, maxPartsInPlace));
    for (Node node : nodes) {
      current = mainOrigin(node);
      changeExpressions(node.operation,
                        [&](const Expr &e) { return views.expand(e, node.origins); });
      if (node.as<Map>() && states.contains(node.outputs[0]))
        continue;
      if (const auto *map = node.as<Map>();
          map && enabled && !pinned.contains(node.outputs[0]) && Views::qualifies(map->value)) {
        views.add(node.outputs[0], *map, node.origins);
        continue;
      }
      for (Node &piece : splitWideMap(std::move(node)))
        addPrimitive(piece);
    }
  }

  void addPrimitive(Node &node) {
    changeExpressions(node.operation, [&](const Expr &e) { return layouts.withOffsets(e); });
    std::visit(Overloaded{[](const Composite &) { throw internalError("fusing a composite"); },
                          [&](const Measure &) { addControl(node); },
                          [&](const Requirement &) { addControl(node); },
                          [&](const Loop &) { addControl(node); },
                          [&](const Extern &) { addControl(node); },
                          [&](const auto &primitive) { add(primitive, node); }},
               node.operation);
  }

  void add(const Map &map, const Node &node) {
    const Value &result = node.outputs[0];
    const auto [slot, alignment, elements] = place(map, result, node.origins, SIZE_MAX);
    addMember(*slot, result, alignment, elements[0]);
  }

  void add(const Concat &concat, const Node &node) {
    if (const auto state = states.find(node.outputs[0]); state != states.end())
      addParts({node.inputs.begin() + 1, node.inputs.end()}, state->second->storage, concat.axis,
               node.inputs[0].shape()[concat.axis], node);
    else if (const auto nested = nestings.find(node.outputs[0]); nested != nestings.end())
      addNested(nested->second, concat.axis, node);
    else if (node.inputs.size() <= maxPartsInPlace)
      addParts(node.inputs, node.outputs[0], concat.axis, 0, node);
    else
      copyManyParts(concat.axis, node);
  }

  /// Stores the parts straight into the outer Concat, of which the result is then a view.
  void addNested(const Nesting &nesting, size_t axis, const Node &node) {
    const auto &[storage, start] = nesting;
    addParts(node.inputs, storage, axis, start, node);
    chooseLayout(storage, layouts.of(storage)); // Later parts must not change it.
    const Exprs axes = makeAxes("i", node.outputs[0].shape());
    Indices at = indicesAlong(axes);
    at[axis] = at[axis] + start;
    views.add(node.outputs[0], {axes, storage(at)}, {});
  }

  bool isNestedAt(const Value &part, const Value &storage, const Expr &start) const {
    const auto found = nestings.find(part);
    return found != nestings.end() && found->second.storage == storage &&
           found->second.start == start;
  }

  /// Parts share kernels with those of the same extent, or all that have a dynamic one.
  void copyManyParts(size_t axis, const Node &node) {
    std::vector<Batch> batches;
    std::map<std::optional<int64_t>, size_t> openBatches;
    Expr start = 0;
    for (const Value &part : node.inputs) {
      const Expr &extent = part.shape()[axis];
      Origins unused;
      const Values tensors =
          loadedValues({views.expand(part(makeAxes("i", part.shape())), unused)});
      const auto [open, isNew] = openBatches.try_emplace(extent.asInteger());
      if (isNew || !batches[open->second].hasRoomFor(tensors)) {
        open->second = batches.size();
        batches.push_back({.longest = extent});
      }
      Batch &batch = batches[open->second];
      batch.parts.emplace_back(part, std::exchange(start, start + extent));
      batch.longest = max(batch.longest, extent);
      batch.arguments += argumentsFor(tensors);
    }
    for (const Batch &batch : batches)
      copyBatch(batch, axis, node);
  }

  void copyBatch(const Batch &batch, size_t axis, const Node &node) {
    const Value &result = node.outputs[0];
    Shape shape = result.shape();
    shape[axis] = batch.longest;
    const Exprs axes = makeAxes("i", shape);
    Slot *slot = nullptr;
    for (const auto &[part, start] : batch.parts) {
      Indices at = indicesAlong(axes);
      const Expr isInside = at[axis] < part.shape()[axis];
      Origins origins = node.origins;
      const Expr element =
          predicated(isInside, layouts.withOffsets(views.expand(part(at), origins)));
      if (!slot) {
        chooseLayout(result, orderFollowingLoads(element, axes));
        slot = &timeline.start(Group({.axes = permuted(axes, layouts.of(result))}));
      }
      at[axis] = at[axis] + start;
      slot->group.addPart({result, layouts.offset(result, at), element, isInside}, false);
      slot->group.addOrigins(origins);
      noteLoads(*slot, {element});
    }
    timeline.noteWrite(result, *slot);
  }

  /// Stores `values` one after another in `result`, from `start` on.
  void addParts(const Values &values, const Value &result, size_t axis, Expr start,
                const Node &node) {
    std::vector<std::tuple<Map, Origins, Expr>> parts;
    for (const Value &part : values) {
      const Expr first = std::exchange(start, start + part.shape()[axis]);
      if (isNestedAt(part, result, first))
        continue;
      const Exprs axes = makeAxes("i", part.shape());
      Origins origins = node.origins;
      const Map map{axes, layouts.withOffsets(views.expand(part(axes), origins))};
      if (!part.constant())
        chooseLayout(result, orderFollowingLoads(map.value, axes));
      parts.emplace_back(map, origins, first);
    }
    for (const auto &[map, origins, first] : parts) {
      auto [slot, alignment, elements] = place(map, result, origins, maxPartsPerGroup);
      alignment.indices[axis] = alignment.indices[axis] + first;
      slot->group.addPart({result, layouts.offset(result, alignment.indices), elements[0]},
                          alignment.isInner);
      timeline.noteWrite(result, *slot);
    }
  }

  void add(const MatMul &matMul, const Node &node) {
    addProduct(matMul, std::nullopt, indicesAlong(matMul.axes), node);
  }

  void add(const Conv &conv, const Node &node) {
    const MatMul matMul = conv.asMatMul();
    addProduct(matMul, Im2col{conv.image, conv.windows}, conv.resultIndices(matMul.axes), node);
  }

  /// `indices` are those of the node's result at each point of the MatMul.
  void addProduct(const MatMul &matMul, std::optional<Im2col> im2col, const Indices &indices,
                  const Node &node) {
    const Product product{.axes = matMul.axes,
                          .reduced = matMul.reduced,
                          .lhs = matMul.lhs,
                          .rhs = matMul.rhs,
                          .im2col = std::move(im2col),
                          .origin = current};
    Slot &slot = timeline.start(Group(product, node.origins));
    noteLoads(slot, expressionsOf(node.operation));
    addMember(slot, node.outputs[0], {indices, layouts.of(node.outputs[0])}, product.sum());
  }

  void add(const TreeEnsemble &ensemble, const Node &node) {
    const Value &result = node.outputs[0];
    const Trees trees{makeAxes("i", result.shape()), ensemble};
    Slot &slot = timeline.start(Group(trees, node.origins));
    noteLoads(slot, expressionsOf(node.operation));
    addMember(slot, result, {indicesAlong(trees.axes), layouts.of(result)}, trees.total());
  }

  void add(const Reduce &reduce, const Node &node) {
    if (reduce.isRunning)
      return addScan(reduce, node);
    std::optional<Placement> placement = joinReduction(reduce, expressionsOf(node.operation));
    if (!placement)
      placement = startReduction(reduce, expressionsOf(node.operation));
    finishPlacement(*placement, concat(reduce.axes, reduce.reduced), expressionsOf(node.operation),
                    node.origins);
    auto &[slot, alignment, expressions] = *placement;

    Substitution renamed;
    for (const Accumulator &accumulator : reduce.accumulators)
      renamed[accumulator.variable] = variable(
          fmt::format("acc{}", slot->group.size() + renamed.size()), accumulator.variable.dtype());
    alignment.indices.resize(reduce.axes.size());
    std::erase_if(alignment.order, [&](size_t i) { return i >= reduce.axes.size(); });
    alignment.isInner = false;
    Reduction reduction;
    for (size_t i = 0; i < reduce.accumulators.size(); ++i) {
      reduction.push_back({renamed[reduce.accumulators[i].variable], expressions[2 * i],
                           substitute(expressions[(2 * i) + 1], renamed)});
      addMember(*slot, node.outputs[i], alignment, reduction.back().variable);
    }
    slot->group.addReduction(std::move(reduction));
  }

  void addScan(const Reduce &scan, const Node &node) {
    const Exprs allAxes = concat(scan.axes, scan.reduced);
    const AxisOrder order = orderFollowingLoads(scan.accumulators[0].next, allAxes);
    Slot &slot = startSerialGroup(
        {.axes = scan.axes, .reduced = scan.reduced, .reductions = {scan.accumulators}}, node);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      addMember(slot, node.outputs[i], {indicesAlong(allAxes), order, true},
                scan.accumulators[i].variable);
  }

  void add(const Scatter &scatter, const Node &node) {
    const auto state = states.find(node.outputs[0]);
    const Value &result = state == states.end() ? node.outputs[0] : state->second->storage;
    if (state == states.end()) {
      Origins unused;
      const Value &base = node.inputs[0];
      if (fitsAnyLayout(views.expand(base(makeAxes("i", base.shape())), unused)))
        chooseLayout(result, orderFollowingUpdates(scatter));
      addParts({base}, result, 0, 0, node);
    } else {
      const Loops saving = savingOverwrittenRows(*state->second, scatter);
      Group &group = startSerialGroup({.axes = saving.axes}, node).group;
      for (const Store &store : saving.stores)
        group.addPart(store, false);
    }
    const Expr offset = layouts.offset(result, scatter.indices);
    const Expr value = scatter.combiner
                           ? binary(*scatter.combiner, result.at(offset), scatter.update)
                           : scatter.update;
    timeline.noteReads({result});
    Exprs axes = scatter.axes;
    std::ranges::stable_partition(axes, [&](const Expr &a) { return strideOf(offset, a) != 1; });
    Slot &slot = startSerialGroup({.axes = axes, .reduced = scatter.ordered}, node);
    slot.group.addPart({result, offset, value}, true);
    timeline.noteWrite(result, slot);
  }

  Slot &startSerialGroup(Loops loops, const Node &node) {
    loops.isSerial = true;
    timeline.noteReads(loadedValues(expressionsOf(node.operation)));
    return timeline.start(Group(std::move(loops), node.origins));
  }

  void addControl(Node node) {
    std::vector<Node> body;
    if (auto *loop = std::get_if<Loop>(&node.operation))
      body = std::exchange(loop->body, {});
    timeline.addControl(std::move(node), [&] { addAll(body); });
  }

  /// Finds a group for a Map that goes into `result`, among those with fewer parts than
  /// `partLimit`.
  Placement place(const Map &map, const Value &result, const Origins &origins, size_t partLimit) {
    std::optional<Placement> placement =
        join(map.axes, {map.value}, [&](const Slot &slot, const Group::Alignment &) {
          // Only pointwise work may read one part of a tensor while it writes another.
          return slot.group.partCount() < partLimit &&
                 (slot.group.isPointwise() ||
                  !std::ranges::contains(slot.group.operands(), result));
        });
    if (!placement) {
      const AxisOrder order = pinned.contains(result) || fitsAnyLayout(map.value)
                                  ? layouts.of(result)
                                  : orderFollowingLoads(map.value, map.axes);
      placement = {&timeline.start(Group({.axes = permuted(map.axes, order)})),
                   {indicesAlong(map.axes), order},
                   {map.value}};
    }
    finishPlacement(*placement, map.axes, {map.value}, origins);
    return *placement;
  }

  /// A reduction joins a group that reduces the same rows.
  std::optional<Placement> joinReduction(const Reduce &reduce, const Exprs &expressions) {
    if (!std::ranges::all_of(reduce.accumulators, &Accumulator::isAssociative))
      return std::nullopt;
    const auto reducesSameRows = [&](const Slot &slot, const Group::Alignment &alignment) {
      const Loops &loops = slot.group.shape();
      if (!alignment.isInner || pointCount(loops.axes) != pointCount(reduce.axes) ||
          pointCount(loops.reduced) != pointCount(reduce.reduced))
        return false;
      for (size_t i = 0; i < alignment.indices.size(); ++i)
        if (dependsOnAny(alignment.indices[i], i < reduce.axes.size() ? loops.reduced : loops.axes))
          return false;
      return true;
    };
    return join(concat(reduce.axes, reduce.reduced), expressions, reducesSameRows);
  }

  Placement startReduction(const Reduce &reduce, const Exprs &expressions) {
    const Exprs allAxes = concat(reduce.axes, reduce.reduced);
    const AxisOrder order = orderFollowingLoads(expressions[1], allAxes);
    AxisOrder outerOrder = order;
    std::erase_if(outerOrder, [&](size_t i) { return i >= reduce.axes.size(); });
    Slot &slot = timeline.start(Group({permuted(reduce.axes, outerOrder), reduce.reduced}));
    for (const Expr &load : collect(expressions, Op::Load))
      if (nestingOrder(offsetOf(load), allAxes, load.source().size()))
        slot.group.notePosition(load.source(), {.offset = offsetOf(load), .isInner = true});
    return {&slot, {indicesAlong(allAxes), order, true}, expressions};
  }

  template <class Suits>
  std::optional<Placement> join(const Exprs &axes, const Exprs &expressions, const Suits &suits) {
    if (!enabled)
      return std::nullopt;
    const Values tensors = loadedValues(expressions);
    for (Slot *slot : timeline.groupsToJoin(tensors)) {
      if (!slot->group.hasRoomFor(tensors))
        continue;
      for (const auto &alignment : slot->group.alignments(axes, expressions.back(), layouts)) {
        Exprs aligned = expressions;
        for (Expr &e : aligned)
          e = recombineOffsets(substitute(e, axes, alignment.indices));
        if (!suits(*slot, alignment) || !resolves(slot->group, aligned))
          continue;
        timeline.prepareToJoin(*slot, tensors);
        return Placement{slot, alignment, aligned};
      }
    }
    return std::nullopt;
  }

  /// Pulls in the pointwise groups that only this node reads so far, and computes members in place.
  void finishPlacement(Placement &placement, const Exprs &axes, const Exprs &original,
                       const Origins &origins) {
    Slot &slot = *placement.slot;
    for (const Expr &load : collect(original, Op::Load)) {
      Slot *writer = timeline.firstWriterOf(load.source());
      if (!enabled || !writer || !timeline.mayAbsorb(slot, *writer) ||
          !nestingOrder(offsetOf(load), axes, load.source().size()))
        continue;
      const Expr offset = recombine(substitute(offsetOf(load), axes, placement.alignment.indices));
      const auto moved = writer->group.movedTo(load.source(), offset, placement.alignment.isInner);
      if (moved && resolves(*moved, placement.expressions))
        timeline.absorb(slot, *writer, *moved);
    }
    for (Expr &e : placement.expressions)
      e = slot.group.resolve(e).value();
    slot.group.addOrigins(origins);
    noteLoads(slot, placement.expressions);
  }

  void noteLoads(Slot &slot, const Exprs &expressions) {
    const Values tensors = loadedValues(expressions);
    timeline.noteReads(tensors);
    slot.group.addOperands(tensors);
  }

  static bool resolves(const Group &group, const Exprs &expressions) {
    return std::ranges::all_of(expressions,
                               [&](const Expr &e) { return group.resolve(e).has_value(); });
  }

  void chooseLayout(const Value &value, const AxisOrder &order) {
    if (!pinned.contains(value))
      layouts.set(value, order);
  }

  void addMember(Slot &slot, const Value &value, const Group::Alignment &alignment,
                 const Expr &element) {
    chooseLayout(value, alignment.order);
    const Expr offset = layouts.offset(value, alignment.indices);
    slot.group.addMember({value, {alignment.indices, offset, alignment.isInner}, element});
    timeline.noteWrite(value, slot);
  }

  std::unordered_set<Value> pinned;
  bool enabled;
  /// The ONNX node that is being added, as opposed to the views that it reads through.
  Origin current;
  Views views;
  /// By each of their versions.
  std::unordered_map<Value, const InPlaceState *> states;
  std::unordered_map<Value, Nesting> nestings;
  Layouts &layouts;
  Timeline timeline;
};

void addPinned(const std::vector<Node> &nodes, std::unordered_set<Value> &pinned) {
  for (const Node &node : nodes) {
    if (const auto *loop = node.as<Loop>()) {
      for (const auto &[initial, current, next] : loop->states)
        pinned.insert({initial, next});
      for (const Loop::Stack &stack : loop->stacks)
        pinned.insert(stack.slice);
      addPinned(loop->body, pinned);
    } else if (node.as<Measure>() || node.as<Extern>()) {
      pinned.insert(node.inputs.begin(), node.inputs.end());
    }
  }
}

} // namespace

std::unordered_set<Value> pinnedValues(const FusedProgram &program) {
  std::unordered_set<Value> pinned(program.outputs.begin(), program.outputs.end());
  addPinned(program.primitives, pinned);
  for (const InPlaceState &state : program.states)
    pinned.insert(state.versions.begin(), state.versions.end());
  return pinned;
}

void formKernels(FusedProgram &program, Fusion fusion) {
  program.nodes = Fuser(program, fusion == Fusion::On).run(program.primitives);
  program.isFused = true;
  if (fusion == Fusion::On)
    program.bytesSaved = trafficOf(program.primitives) - trafficOf(program.nodes);
}

} // namespace modelc
