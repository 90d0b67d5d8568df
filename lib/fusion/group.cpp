#include "fusion/group.h"

#include "fusion/arguments.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// Lines `axes` up with a group that is at `position` in a tensor, if `load` interleaves blocks of
/// that as a DepthToSpace does: it takes some axes apart into quotient and remainder, but not the
/// contiguous one.
std::optional<Group::Alignment> alignInterleaved(const Expr &load, const Exprs &axes,
                                                 const Group::Position &position) {
  Exprs digits = axes;
  Indices whole = axes;
  for (const Expr &quotient : collect({offsetOf(load)}, Op::Div)) {
    if (!dependsOnAny(quotient, axes))
      continue;
    const size_t i = std::ranges::find(whole, quotient.operand(0)) - whole.begin();
    const Expr &block = quotient.operand(1);
    if (i == axes.size() || !block.isConstant() || !provablyDivisible(axes[i].extent(), block))
      return std::nullopt;
    digits[i] = axis(axes[i].name() + "q", axes[i].extent() / block);
    digits.push_back(axis(axes[i].name() + "r", block));
    whole[i] = digits[i] * block + digits.back();
  }
  if (whole == axes)
    return std::nullopt;
  auto order = nestingOrder(substitute(offsetOf(load), axes, whole), digits, load.source().size());
  if (!order || order->back() >= axes.size() || whole[order->back()] != axes[order->back()])
    return std::nullopt;
  const Indices point = pointAt(position.offset, digits, *order);
  for (Expr &index : whole)
    index = substitute(index, digits, point);
  std::erase_if(*order, [&](size_t i) { return i >= axes.size(); });
  return Group::Alignment{whole, *order, position.isInner};
}

} // namespace

Values Group::written() const {
  Values values;
  for (const Member &member : members)
    values.push_back(member.value);
  for (const auto &[store, isInner] : parts)
    values.push_back(store.buffer);
  return values;
}

bool Group::hasRoomFor(const Values &more) const {
  size_t arguments = argumentsFor(loaded);
  for (const Value &value : more)
    arguments += std::ranges::contains(loaded, value) ? 0 : argumentsFor(value);
  return arguments <= mostLoadArguments;
}

void Group::addOperands(const Values &values) {
  for (const Value &value : values)
    if (!std::ranges::contains(loaded, value))
      loaded.push_back(value);
}

std::vector<Group::Alignment> Group::alignments(const Exprs &axes, const Expr &e,
                                                const Layouts &layouts) const {
  std::vector<Alignment> found;
  for (const Expr &load : collect({e}, Op::Load)) {
    const Value &source = load.source();
    const auto known = positions.find(source);
    if (known == positions.end())
      continue;
    const auto &[indices, offset, isInner] = known->second;
    if (!indices.empty() && extentsOf(axes) == source.shape() &&
        offsetOf(load) == layouts.offset(source, indicesAlong(axes)))
      found.push_back({indices, layouts.of(source), isInner});
    else if (const auto order = nestingOrder(offsetOf(load), axes, source.size()))
      found.push_back({pointAt(offset, axes, *order), *order, isInner});
    else if (const auto interleaved = alignInterleaved(load, axes, known->second))
      found.push_back(*interleaved);
  }
  return found;
}

std::optional<Expr> Group::resolve(const Expr &e) const {
  bool possible = true;
  const Expr result = rewriteLoads(e, [&](const Expr &part) {
    for (const auto &[store, isInner] : parts)
      possible &= store.buffer != part.source();
    const auto member = std::ranges::find(members, part.source(), &Member::value);
    if (member == members.end())
      return part;
    possible &= offsetOf(part) == member->position.offset;
    return select(predicateOf(part), member->element, 0);
  });
  return possible ? std::optional(result) : std::nullopt;
}

std::optional<Group> Group::movedTo(const Value &member, const Expr &offset, bool isInner) const {
  const auto found = std::ranges::find(members, member, &Member::value);
  if (found == members.end())
    return std::nullopt;
  const auto order = nestingOrder(found->position.offset, loops.axes, member.size());
  if (!order)
    return std::nullopt;
  const Indices point = pointAt(offset, loops.axes, *order);
  const auto move = [&](const Expr &e) {
    return recombineOffsets(substitute(e, loops.axes, point));
  };

  Group moved(Loops{}, origins);
  moved.loaded = loaded;
  for (const auto &[value, position, element] : members) {
    Indices indices = position.indices;
    std::ranges::transform(indices, indices.begin(), move);
    moved.addMember({value, {indices, move(position.offset), isInner}, move(element)});
  }
  for (const auto &part : parts)
    moved.addPart(part.first.changed(move), isInner);
  return moved;
}

void Group::addMember(Member member) {
  notePosition(member.value, member.position);
  members.push_back(std::move(member));
}

void Group::absorb(const Group &other) {
  for (const Member &member : other.members)
    addMember(member);
  parts = concat(parts, other.parts);
  addOperands(other.loaded);
  addOrigins(other.origins);
}

FusedKernel Group::finish(const std::function<bool(const Value &)> &isNeeded) const {
  Loops result = loops;
  for (const auto &[value, position, element] : members)
    if (isNeeded(value))
      (position.isInner ? result.innerStores : result.stores)
          .push_back({value, position.offset, element});
  for (const auto &[store, isInner] : parts)
    (isInner ? result.innerStores : result.stores).push_back(store);
  if (!anchor)
    return {std::move(result), origins};
  FusedKernel kernel{anchor->work, origins};
  *kernel.epilogue() = std::move(result.stores);
  return kernel;
}

} // namespace modelc
