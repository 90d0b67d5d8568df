#include "fusion/timeline.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// Bounds a kernel's compile time, register pressure and depth of expressions.
constexpr size_t maxGroupSize = 128;

} // namespace

Timeline::Slot &Timeline::start(FusedKernel kernel) {
  return slots.emplace_back(Group(std::move(kernel)), clock++);
}

void Timeline::addControl(Node node, const std::function<void()> &addBody) {
  const size_t position = controls.size();
  controls.push_back({std::move(node), lastBarrier = clock++});
  addBody();
  controls[position].end = lastBarrier = clock++;
}

void Timeline::noteReads(const Exprs &expressions) {
  for (Slot *writer : writersOf(expressions))
    writer->isRead = true;
  for (const Value &value : loadedValues(expressions))
    loaded.insert(value);
}

Timeline::Slot *Timeline::firstWriterOf(const Value &value) const {
  const auto found = writers.find(value);
  return found == writers.end() ? nullptr : found->second.front();
}

std::vector<Timeline::Slot *> Timeline::writersOf(const Exprs &expressions) const {
  std::vector<Slot *> found;
  for (const Value &value : loadedValues(expressions))
    if (const auto entry = writers.find(value); entry != writers.end())
      found = concat(std::move(found), entry->second);
  return found;
}

bool Timeline::isOpen(const Slot &slot) const {
  return slot.time > lastBarrier && !slot.group.shape().isSerial &&
         slot.group.size() < maxGroupSize;
}

std::vector<Timeline::Slot *> Timeline::hostsFor(const Exprs &expressions) const {
  std::vector<Slot *> hosts = writersOf(expressions);
  if (hosts.empty())
    return hosts;
  const Slot *latest = std::ranges::max(hosts, {}, &Slot::time);
  std::erase_if(
      hosts, [&](const Slot *slot) { return !isOpen(*slot) || (slot != latest && slot->isRead); });
  // A pointwise group comes last, because the chosen one can still absorb it.
  std::ranges::sort(hosts, {}, [](const Slot *slot) {
    return std::pair(slot->group.isPointwise(), -slot->time);
  });
  return hosts;
}

void Timeline::prepareHost(Slot &host, const Exprs &expressions) {
  if (std::ranges::max(writersOf(expressions), {}, &Slot::time) != &host)
    host.time = clock++;
}

bool Timeline::mayAbsorb(const Slot &host, const Slot &guest) const {
  // If the host has been read, the guest may be the reader, and would load its own kernel's work.
  return &guest != &host && !guest.isRead && !host.isRead && isOpen(guest) &&
         guest.group.isPointwise() && host.group.size() + guest.group.size() < maxGroupSize &&
         host.group.hasRoomFor(guest.group.operands());
}

void Timeline::absorb(Slot &host, Slot &guest, const Group &moved) {
  host.group.absorb(moved);
  for (const Value &value : moved.written())
    std::ranges::replace(writers[value], &guest, &host);
  guest.isAbsorbed = true;
}

std::vector<FusedStep> Timeline::finish(const std::unordered_set<Value> &pinned) const {
  std::vector<const Slot *> slotAt(clock);
  for (const Slot &slot : slots)
    if (!slot.isAbsorbed)
      slotAt[slot.time] = &slot;
  const auto isNeeded = [&](const Value &value) {
    return pinned.contains(value) || loaded.contains(value);
  };

  auto control = controls.begin();
  const std::function<std::vector<FusedStep>(int64_t, int64_t)> stepsBetween = [&](int64_t begin,
                                                                                   int64_t end) {
    std::vector<FusedStep> steps;
    for (int64_t time = begin; time < end; ++time) {
      if (control != controls.end() && control->begin == time) {
        const Control &current = *control++;
        steps.emplace_back(FusedControl{current.node, stepsBetween(time + 1, current.end)});
        time = current.end;
      } else if (slotAt[time]) {
        FusedKernel kernel = slotAt[time]->group.finish(isNeeded);
        if (!kernel.stores.empty() || !kernel.sweptStores.empty())
          steps.emplace_back(std::move(kernel));
      }
    }
    return steps;
  };
  return stepsBetween(0, clock);
}

} // namespace modelc
