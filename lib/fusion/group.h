#pragma once

#include "fusion/fused_kernel.h"
#include "fusion/layout.h"

namespace modelc {

/// A kernel that is still growing. Its members are tensors of which it computes exactly one element
/// at each of its points, so a node that reads a member element for element can join it.
class Group {
public:
  /// Where a tensor is at each point of the group.
  struct Position {
    Indices indices;
    Expr offset;
    /// Whether there is an element for each point of the reduced axes too.
    bool swept = false;
  };

  struct Member {
    Value value;
    Position position;
    Expr element;
  };

  /// How a node's axes follow from the group's.
  struct Alignment {
    Indices indices;
    AxisOrder order; ///< The layout that puts the node's result in step with what it reads.
    bool swept = false;
  };

  explicit Group(FusedKernel start) : kernel(std::move(start)) {}

  const FusedKernel &shape() const { return kernel; }
  bool isPointwise() const { return kernel.sweeps.empty(); }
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
  std::optional<Group> movedTo(const Value &member, const Expr &offset, bool swept) const;

  void addMember(Member member);
  /// Adds a store into part of a tensor that other groups also write.
  void addPart(Store store, bool swept) { parts.emplace_back(std::move(store), swept); }
  void addSweep(Sweep sweep) { kernel.sweeps.push_back(std::move(sweep)); }
  /// Notes that the group reads all of `value`, which can line up later nodes.
  void addLandmark(const Value &value, Position position) { landmarks.emplace(value, position); }
  void addOrigins(const Origins &origins) { mergeOrigins(kernel.origins, origins); }
  void addOperands(const Values &values);
  void absorb(const Group &other);

  /// The finished kernel, which stores the members that `isNeeded`.
  FusedKernel finish(const std::function<bool(const Value &)> &isNeeded) const;

private:
  FusedKernel kernel;
  std::vector<Member> members;
  std::vector<std::pair<Store, bool>> parts;
  std::unordered_map<Value, Position> landmarks;
  Values loaded;
};

} // namespace modelc
