#include "plan/memory.h"

#include "plan/arena.h"
#include "support/concat.h"
#include "support/overloaded.h"

#include <algorithm>

namespace modelc {
namespace {

/// A CPU's cache line, and two of a GPU's, as its own allocator gives.
int64_t tensorAlignment(Device device) { return device == Device::Host ? 64 : 256; }

/// A GPU tensor that grows with each token does so in steps this large. In between, the arena keeps
/// its offsets, and the CUDA graph its arguments.
constexpr int64_t growthStep = 1 << 20;

class LifetimeFinder {
public:
  explicit LifetimeFinder(const Plan &plan) {
    std::vector<InPlaceState> inPlace;
    for (const PlannedState &state : plan.states)
      if (state.inPlace)
        inPlace.push_back(*state.inPlace);
    steady = steadyDimensions(inPlace);
    walk(plan.steps);
    for (const Buffer &output : plan.outputs)
      if (lifetimes.contains(output))
        touch(output);
    for (const PlannedState &state : plan.states)
      for (const Value &kept : state.inPlace ? state.inPlace->written() : Values{state.output})
        if (lifetimes.contains({kept, state.device}))
          touch({kept, state.device});
    // What enters or leaves a loop must survive all of its trips.
    for (const auto &[begin, end] : loops) {
      for (auto &[buffer, lifetime] : lifetimes) {
        const bool overlaps = lifetime.first <= end && lifetime.last >= begin;
        if (overlaps && (lifetime.first < begin || lifetime.last > end)) {
          lifetime.first = std::min(lifetime.first, begin);
          lifetime.last = std::max(lifetime.last, end);
        }
      }
    }
  }

  std::vector<Buffer> buffers;
  BufferMap<Lifetime> lifetimes;
  /// The CPU levels that use each.
  BufferMap<LevelSet> users;

private:
  void touch(const CallStep &step) {
    for (const CallEntry &entry : entriesOf(step.call))
      for (const auto side : {&Launch::inputs, &Launch::outputs})
        for (const CallEntry::Version &version : entry.versions)
          for (const Value &value : version.launch->*side)
            touch({value, step.device}, version.levels);
  }

  void touch(const Buffer &buffer, LevelSet levels = {}) {
    users.try_emplace(buffer, levels).first->second |= levels;
    const auto [entry, isNew] = lifetimes.try_emplace(buffer);
    if (isNew) {
      // In a branch that is not taken, an extent may be negative.
      const Expr bytes = max(buffer.value.bytes(), 0);
      const bool grows = buffer.device == Device::Cuda && changesWithEachToken(bytes, steady);
      entry->second = {roundUp(bytes, grows ? growthStep : tensorAlignment(buffer.device)), time};
      buffers.push_back(buffer);
    }
    entry->second.last = time;
  }

  void walk(const Steps &steps) {
    for (const Step &step : steps) {
      std::visit(Overloaded{[&](const CallStep &call) { touch(call); },
                            [&](const CopyStep &copy) {
                              touch(copy.from);
                              touch(copy.to);
                            },
                            [&](const LoopStep &loop) {
                              const size_t begin = time;
                              walk(loop.body);
                              loops.emplace_back(begin, time);
                            },
                            [&](const MeasureStep &measure) { touch(measure.from); },
                            [](const auto &) {}},
                 step.kind);
      ++time;
    }
  }

  std::optional<Exprs> steady;
  size_t time = 0;
  std::vector<std::pair<size_t, size_t>> loops;
};

/// Growing buffers that are never live together share their memory.
void placeGrowing(const LifetimeFinder &found, Plan &plan) {
  struct Use {
    Device device;
    size_t until;
  };
  std::vector<Use> uses;
  for (const Buffer &buffer : found.buffers) {
    if (!buffer.value.hasMeasuredShape())
      continue;
    const Lifetime &lifetime = found.lifetimes.at(buffer);
    auto use = std::ranges::find_if(uses, [&](const Use &earlier) {
      return earlier.device == buffer.device && earlier.until < lifetime.first;
    });
    if (use == uses.end())
      use = uses.insert(use, {buffer.device});
    use->until = lifetime.last;
    plan.locations[buffer] = {Location::Kind::Growing, use - uses.begin()};
  }
  plan.growingBufferCount = std::ssize(uses);
}

/// The blocks of an arena. A run takes one CPU level, so temporaries that are live together share a
/// block if no level uses two of them.
struct Blocks {
  /// Returns the position of its block. Temporaries must come in order of first use.
  size_t add(const Lifetime &lifetime, LevelSet levels) {
    // The operands that each level prepares for one kernel come in a row.
    const size_t recent = std::min(lifetimes.size(), LevelSet::capacity);
    for (size_t i = lifetimes.size() - recent; i < lifetimes.size(); ++i) {
      if (!users[i].intersects(levels) && lifetimes[i].last >= lifetime.first) {
        users[i] |= levels;
        lifetimes[i] = {max(lifetimes[i].bytes, lifetime.bytes),
                        std::min(lifetimes[i].first, lifetime.first),
                        std::max(lifetimes[i].last, lifetime.last)};
        return i;
      }
    }
    lifetimes.push_back(lifetime);
    users.push_back(levels);
    return lifetimes.size() - 1;
  }

  std::vector<Lifetime> lifetimes;
  std::vector<LevelSet> users;
};

void placeOn(Device device, const LifetimeFinder &found, Plan &plan) {
  DeviceMemory &memory = plan.memory[std::to_underlying(device)];
  std::map<std::string_view, int64_t> offsetsByContent;
  std::vector<std::pair<Buffer, size_t>> temporaries;
  Blocks blocks;
  for (const Buffer &buffer : found.buffers) {
    if (buffer.device != device || plan.locations.contains(buffer))
      continue;
    if (buffer.value.constant()) {
      // Each use of a weight packs it anew, so equal ones are only recognized here.
      const std::span<const std::byte> bytes = buffer.value.constant()->bytes();
      const auto [stored, isNew] = offsetsByContent.try_emplace(
          {reinterpret_cast<const char *>(bytes.data()), bytes.size()}, memory.weightsBytes);
      plan.locations[buffer] = {Location::Kind::Weights, stored->second};
      if (isNew) {
        memory.weights.push_back(buffer.value);
        memory.weightsBytes += found.lifetimes.at(buffer).bytes.asInteger().value();
      }
    } else {
      temporaries.emplace_back(buffer,
                               blocks.add(found.lifetimes.at(buffer), found.users.at(buffer)));
    }
  }
  const ArenaLayout layout = packArena(blocks.lifetimes);
  for (const auto &[buffer, block] : temporaries)
    plan.locations[buffer] = {Location::Kind::Arena, layout.offsets[block]};
  memory.arenaBytes = layout.bytes;
  memory.lowerBoundBytes = layout.lowerBound;
}

} // namespace

void planMemory(Plan &plan) {
  for (size_t i = 0; i < plan.inputs.size(); ++i)
    plan.locations[plan.inputs[i]] = {Location::Kind::Input, i};
  for (size_t i = 0; i < plan.outputs.size(); ++i)
    plan.locations[plan.outputs[i]] = {Location::Kind::Output, i};
  for (size_t i = 0; i < plan.states.size(); ++i) {
    plan.locations[plan.states[i].after()] = {Location::Kind::State, (2 * i) + 1};
    plan.locations[plan.states[i].before()] = {Location::Kind::State, 2 * i};
  }

  const LifetimeFinder found(plan);
  plan.buffers = found.buffers;
  placeGrowing(found, plan);
  for (const Device device : {Device::Host, Device::Cuda})
    placeOn(device, found, plan);
  for (const Kernel *kernel : kernelsOn(Device::Host, plan.steps))
    plan.scratchBytesPerThread = max(plan.scratchBytesPerThread, kernel->scratchBytes());
}

} // namespace modelc
