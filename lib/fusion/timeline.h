// Keeps the groups in a valid order while fusion moves work between them.
#pragma once

#include "fusion/fused_program.h"
#include "fusion/group.h"

#include <deque>
#include <unordered_set>

namespace modelc {

/// The groups in the order they will run, and the one rule that keeps that order valid: a group
/// runs after every group that it reads from. A group may move later only until it is read.
class Timeline {
public:
  struct Slot {
    Group group;
    int64_t time = 0;
    bool isRead = false;
    bool isAbsorbed = false;
  };

  Slot &start(Group group);
  /// Adds a node that nothing fuses across. What `addBody` adds meanwhile is that node's body.
  void addControl(Node node, const std::function<void()> &addBody);

  void noteWrite(const Value &value, Slot &writer) { writers[value].push_back(&writer); }
  void noteReads(const Values &tensors);
  /// Null for a value from outside.
  Slot *firstWriterOf(const Value &value) const;

  /// The groups that write some of `tensors`, and that their reader could join, most promising
  /// first.
  std::vector<Slot *> groupsToJoin(const Values &tensors) const;
  /// Makes one of those run after the others.
  void prepareToJoin(Slot &consumer, const Values &tensors);

  /// Whether the work of `producer`, which runs earlier, could move into `consumer`.
  bool mayAbsorb(const Slot &consumer, const Slot &producer) const;
  /// `moved` is the producer's group in the consumer's axes.
  void absorb(Slot &consumer, Slot &producer, const Group &moved);

  /// The kernels, which store what is read from memory and what is `pinned`.
  FusedNodes finish(const std::unordered_set<Value> &pinned) const;

private:
  /// Its body is whatever lies between its two times.
  struct Control {
    Node node;
    int64_t begin = 0;
    int64_t end = 0;
  };

  bool isOpen(const Slot &slot) const;
  std::vector<Slot *> writersOf(const Values &tensors) const;

  std::deque<Slot> slots;
  std::vector<Control> controls;
  std::unordered_map<Value, std::vector<Slot *>> writers;
  std::unordered_set<Value> loaded;
  int64_t clock = 0;
  /// The time of the last start or end of a Control.
  int64_t lastBarrier = -1;
};

} // namespace modelc
