// A kernel while fusion is still adding nodes to it.
#pragma once

#include "fusion/fused_kernel.h"
#include "fusion/layout.h"

namespace modelc {

/// The members are tensors of which it computes exactly one element
/// at each of its points, so a node that reads a member element for element can join it.
class Group {
public:
  /// Where a tensor is at each point of the group.
  struct Position {
    Indices indices;
    Expr offset;
    /// Whether there is an element for each point of the reduced axes too.
    bool isInner = false;
  };

  struct Member {
    Value value;
    Position position;
    Expr element;
  };

  /// How a node's axes follow from the group's.
  struct Alignment {
    Indices indices;
    AxisOrder order; ///< The layout in which the node's result lies like what it reads.
    bool isInner = false;
  };

  explicit Group(Loops start, Origins origins = {})
      : loops(std::move(start)), origins(std::move(origins)) {}
  /// The members become the epilogue.
  Group(const Product &start, Origins origins)
      : loops{start.axes, start.reduced}, anchor({start}), origins(std::move(origins)) {}
  Group(const Trees &start, Origins origins)
      : loops{start.axes}, anchor({start}), origins(std::move(origins)) {}

  /// Its axes and reductions so far, without stores.
  const Loops &shape() const { return loops; }
  bool isPointwise() const { return !anchor && loops.reductions.empty(); }
  size_t size() const { return members.size() + parts.size(); }
  size_t partCount() const { return parts.size(); }
  Values written() const;
  /// The tensors that it loads.
  const Values &operands() const { return loaded; }
  /// Whether it may load these too; see mostLoadArguments.
  bool hasRoomFor(const Values &more) const;

  /// The ways in which `axes` might line up with the group, judging by what `e` loads.
  std::vector<Alignment> alignments(const Exprs &axes, const Expr &e, const Layouts &layouts) const;
  /// `e`, which is in the group's axes, with members computed in place of being loaded. Nothing if
  /// it loads an element that another point computes.
  std::optional<Expr> resolve(const Expr &e) const;
  /// This pointwise group restated in other axes, such that it is at `offset` in `member`.
  std::optional<Group> movedTo(const Value &member, const Expr &offset, bool isInner) const;

  void addMember(Member member);
  /// Adds a store into part of a tensor that other groups also write.
  void addPart(Store store, bool isInner) { parts.emplace_back(std::move(store), isInner); }
  void addReduction(Reduction reduction) { loops.reductions.push_back(std::move(reduction)); }
  /// Notes where in `value` each point reads, so that later readers of it can be lined up.
  void notePosition(const Value &value, Position position) { positions.emplace(value, position); }
  void addOrigins(const Origins &more) { mergeOrigins(origins, more); }
  void addOperands(const Values &values);
  void absorb(const Group &other);

  /// The finished kernel, which stores the members that `isNeeded`.
  FusedKernel finish(const std::function<bool(const Value &)> &isNeeded) const;

private:
  Loops loops;
  /// The kernel whose epilogue it is.
  std::optional<FusedKernel> anchor;
  Origins origins;
  std::vector<Member> members;
  std::vector<std::pair<Store, bool>> parts;
  std::unordered_map<Value, Position> positions;
  Values loaded;
};

} // namespace modelc
