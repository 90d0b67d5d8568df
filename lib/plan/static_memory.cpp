#include "plan/static_memory.h"

#include "ir/expr/rewrite.h"
#include "runtime/bare/thumb/static_memory.h"
#include "support/error.h"
#include "support/text.h"

namespace modelc {
namespace {

/// A Cortex-M's memory map has no larger region for RAM.
constexpr int64_t mostRamBytes = int64_t{1} << 30;

/// Beyond this, a formula has too many corners to try.
constexpr size_t mostDimensionsInFormula = 6;

/// Bounds are not tracked through floats, in which Resize and many exports scale a size. Such a
/// formula rises or falls with each dimension, so its extremes lie at the corners of their ranges.
/// If one did not, a run would refuse its workspace.
Expr withKnownRange(const Expr &e) {
  const Exprs dimensions =
      e.op() == Op::Cast && e.dtype() == DType::Index ? collect({e}, Op::Symbol) : Exprs{};
  if (dimensions.empty() || dimensions.size() > mostDimensionsInFormula)
    return e;
  Interval range{0, 0};
  for (size_t corner = 0; corner < size_t{1} << dimensions.size(); ++corner) {
    Exprs extents;
    for (size_t i = 0; i < dimensions.size(); ++i) {
      const auto [least, most] = dimensions[i].bounds();
      // A formula may divide by an extent, and one of 0 leaves the tensor empty anyway.
      extents.emplace_back(corner >> i & 1 ? most : std::min(std::max<int64_t>(least, 1), most));
    }
    const std::optional<int64_t> value = substitute(e, dimensions, extents).asInteger();
    if (!value)
      return e;
    range = {std::min(range.min, *value), std::max(range.max, *value)};
  }
  return symbol("scaled", range);
}

int64_t mostBytesOf(const Expr &bytes, std::string_view what) {
  const int64_t most = std::max<int64_t>(rewrite(bytes, withKnownRange).bounds().max, 0);
  if (most <= mostRamBytes)
    return runtime::roundUp(most, runtime::microcontrollerAlignment);
  if (bytes.isMeasured())
    throw modelError("the size of {} depends on the data, and has no bound that fits a "
                     "microcontroller",
                     what)
        .withNote("there is no heap: fix the inputs that decide it with --const, or move the node "
                  "that makes it out of the model");
  if (most == Interval::limit)
    throw modelError("no bound can be found for the size of {}, which a microcontroller needs",
                     what)
        .withNote("give each dimension one value, as with --dim NAME=8");
  throw modelError("{} can take {}, but a Cortex-M addresses at most {} of RAM", what,
                   formatBytes(most), formatBytes(mostRamBytes))
      .withNote("give the dimensions tighter bounds with --dim, or take a smaller model");
}

int64_t mostBytesOf(const Value &tensor) {
  return mostBytesOf(tensor.bytes(), fmt::format("'{}'", printable(tensor.name())));
}

runtime::Counts countsOf(const Plan &plan) {
  int64_t axes = 0;
  for (const Buffer &output : plan.outputs)
    axes += output.value.rank();
  for (const PlannedState &state : plan.states)
    axes += state.input.rank();
  return {.symbols = std::ssize(plan.symbols),
          .ports = std::ssize(plan.inputs) + std::ssize(plan.outputs),
          .axes = axes,
          .states = std::ssize(plan.states),
          .buffers = plan.growingBufferCount + (2 * std::ssize(plan.states))};
}

} // namespace

StaticMemory staticMemoryOf(const Plan &plan) {
  StaticMemory memory{.growingBuffers = std::vector<int64_t>(plan.growingBufferCount)};
  for (const Buffer &buffer : plan.buffers) {
    if (const auto &[kind, position] = plan.locations.at(buffer); kind == Location::Kind::Growing) {
      int64_t &bound = memory.growingBuffers[position.asInteger().value()];
      bound = std::max(bound, mostBytesOf(buffer.value));
    }
  }
  for (const PlannedState &state : plan.states)
    memory.stateBuffers.insert(
        memory.stateBuffers.end(), 2,
        std::max(mostBytesOf(state.input), mostBytesOf(state.before().value)));
  for (const Buffer &port : concat(plan.inputs, plan.outputs))
    if (!port.value.hasMeasuredShape())
      memory.portBytes += mostBytesOf(port.value);

  const int64_t workspace = mostBytesOf(plan.memoryOf(Device::Host).arenaBytes, "the workspace") +
                            mostBytesOf(plan.scratchBytesPerThread, "the workspace");
  // With room to align it.
  memory.workspaceBytes = workspace + runtime::microcontrollerAlignment;

  memory.poolBytes = runtime::bookkeepingBytes(countsOf(plan));
  for (const int64_t bytes : concat(memory.growingBuffers, memory.stateBuffers))
    memory.poolBytes += runtime::pooledBytes(bytes);
  mostBytesOf(memory.poolBytes + memory.workspaceBytes + memory.portBytes, "a run");
  return memory;
}

} // namespace modelc
