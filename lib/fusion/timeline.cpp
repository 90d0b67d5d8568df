#include "fusion/timeline.h"

#include <algorithm>

namespace modelc {
namespace {

/// Bounds a kernel's compile time, register pressure and depth of expressions.
constexpr size_t maxGroupSize = 128;

} // namespace

Timeline::Slot &Timeline::start(Group group) {
  return slots.emplace_back(std::move(group), clock++);
}

void Timeline::addControl(Node node, const std::function<void()> &addBody) {
  const size_t position = controls.size();
  controls.push_back({std::move(node), lastBarrier = clock++});
  addBody();
  controls[position].end = lastBarrier = clock++;
}

void Timeline::noteReads(const Values &tensors) {
  for (Slot *writer : writersOf(tensors))
    writer->isRead = true;
  loaded.insert(tensors.begin(), tensors.end());
}

Timeline::Slot *Timeline::firstWriterOf(const Value &value) const {
  const auto found = writers.find(value);
  return found == writers.end() ? nullptr : found->second.front();
}

std::vector<Timeline::Slot *> Timeline::writersOf(const Values &tensors) const {
  std::vector<Slot *> found;
  for (const Value &value : tensors)
    if (const auto entry = writers.find(value); entry != writers.end())
      found = concat(std::move(found), entry->second);
  return found;
}

bool Timeline::isOpen(const Slot &slot) const {
  return slot.time > lastBarrier && !slot.group.shape().isSerial &&
         slot.group.size() < maxGroupSize;
}

std::vector<Timeline::Slot *> Timeline::groupsToJoin(const Values &tensors) const {
  std::vector<Slot *> candidates = writersOf(tensors);
  if (candidates.empty())
    return candidates;
  const Slot *latest = std::ranges::max(candidates, {}, &Slot::time);
  std::erase_if(candidates, [&](const Slot *slot) {
    return !isOpen(*slot) || (slot != latest && slot->isRead);
  });
  // A pointwise group comes last, because the chosen one can still absorb it.
  std::ranges::sort(candidates, {}, [](const Slot *slot) {
    return std::pair(slot->group.isPointwise(), -slot->time);
  });
  return candidates;
}

void Timeline::prepareToJoin(Slot &consumer, const Values &tensors) {
  if (std::ranges::max(writersOf(tensors), {}, &Slot::time) != &consumer)
    consumer.time = clock++;
}

bool Timeline::mayAbsorb(const Slot &consumer, const Slot &producer) const {
  // If the consumer has been read, the producer may be the reader, and would load its own kernel's
  // work.
  return &producer != &consumer && !producer.isRead && !consumer.isRead && isOpen(producer) &&
         producer.group.isPointwise() &&
         consumer.group.size() + producer.group.size() < maxGroupSize &&
         consumer.group.hasRoomFor(producer.group.operands());
}

void Timeline::absorb(Slot &consumer, Slot &producer, const Group &moved) {
  consumer.group.absorb(moved);
  for (const Value &value : moved.written())
    std::ranges::replace(writers[value], &producer, &consumer);
  producer.isAbsorbed = true;
}

FusedNodes Timeline::finish(const std::unordered_set<Value> &pinned) const {
  std::vector<const Slot *> slotAt(clock);
  for (const Slot &slot : slots)
    if (!slot.isAbsorbed)
      slotAt[slot.time] = &slot;
  const auto isNeeded = [&](const Value &value) {
    return pinned.contains(value) || loaded.contains(value);
  };

  auto control = controls.begin();
  const std::function<FusedNodes(int64_t, int64_t)> nodesBetween = [&](int64_t begin, int64_t end) {
    FusedNodes nodes;
    for (int64_t time = begin; time < end; ++time) {
      if (control != controls.end() && control->begin == time) {
        const Control &current = *control++;
        nodes.emplace_back(FusedControl{current.node, nodesBetween(time + 1, current.end)});
        time = current.end;
      } else if (slotAt[time]) {
        FusedKernel kernel = slotAt[time]->group.finish(isNeeded);
        if (!kernel.stores().empty())
          nodes.emplace_back(std::move(kernel));
      }
    }
    return nodes;
  };
  return nodesBetween(0, clock);
}

} // namespace modelc
