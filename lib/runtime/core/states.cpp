#include "runtime/core/states.h"

#include "runtime/core/ports.h"

namespace modelc::runtime {
namespace {

/// The room that an unbounded state starts with: a short conversation.
constexpr int64_t leastCapacity = 256;
/// The largest that a dimension can be, unless --dim bounds it.
constexpr int64_t noBound = INT32_MAX;

const State &stateAt(int64_t state) { return modelcProgram.states[state]; }
int64_t currentBuffer(int64_t state) { return 2 * state; }
int64_t secondBuffer(int64_t state) { return (2 * state) + 1; }

/// Of the growing axis. A state that has none is one row of one position.
int64_t lengthIn(const State &state, const int64_t *extents) {
  return state.growingAxis < 0 ? 1 : extents[state.growingAxis];
}

/// Their product, or -1 if that overflows.
int64_t productOf(const int64_t *first, const int64_t *end, int64_t factor) {
  for (; first != end; ++first)
    if (factor < 0 || __builtin_mul_overflow(factor, *first, &factor))
      return -1;
  return factor;
}

int64_t positionBytes(const State &state, const int64_t *extents) {
  return productOf(extents + state.growingAxis + 1, extents + state.port->rank,
                   elementBytes(*state.port));
}

int64_t rowCount(const State &state, const int64_t *extents) {
  return productOf(extents, extents + max<int64_t>(state.growingAxis, 0), 1);
}

int64_t bytesFor(const State &state, const int64_t *extents, int64_t capacity) {
  const int64_t factors[] = {rowCount(state, extents), positionBytes(state, extents)};
  return productOf(factors, factors + 2, capacity);
}

const Symbol &lengthSymbolOf(const State &state) {
  return modelcProgram.symbols[state.port->axes[state.growingAxis].symbol];
}

/// The most positions that the state may have; 0 if there is no such limit.
int64_t boundOf(const State &state) {
  return state.growingAxis < 0 || lengthSymbolOf(state).max == noBound ? 0
                                                                       : lengthSymbolOf(state).max;
}

Status checkBound(const State &state, const int64_t *extents, ModelcError *error) {
  if (state.growingAxis < 0 || lengthIn(state, extents) <= lengthSymbolOf(state).max)
    return MODELC_OK;
  return fail(error, MODELC_INVALID_TENSOR,
              "state '{}' would grow to {} positions, past the bound of {} on {}", state.port->name,
              lengthIn(state, extents), lengthSymbolOf(state).max, lengthSymbolOf(state).name);
}

void copyExtents(int64_t *to, const int64_t *from, const State &state) {
  for (int64_t axis = 0; axis < state.port->rank; ++axis)
    to[axis] = from[axis];
}

} // namespace

Status States::initialize(CudaQueue *gpu, ModelcError *error) {
  queue = gpu;
  int64_t axes = 0;
  for (int64_t state = 0; state < modelcProgram.stateCount; ++state)
    axes += stateAt(state).port->rank;
  MODELC_TRY(allExtents.allocate(2 * axes, error));
  MODELC_TRY(slots.allocate(modelcProgram.stateCount, error));
  int64_t *next = allExtents.data();
  for (int64_t state = 0; state < modelcProgram.stateCount; ++state) {
    slots[state] = {.extents = next, .nextExtents = next + axes};
    next += stateAt(state).port->rank;
    if (stateAt(state).growingAxis >= 0 &&
        (leading < 0 || stateAt(state).isAppendOnly > stateAt(leading).isAppendOnly))
      leading = state;
  }
  return buffers.initialize(2 * modelcProgram.stateCount, modelcProgram.stateBufferBounds, gpu,
                            error);
}

DLTensor States::describe(int64_t state, const int64_t *symbols) {
  const Port &port = *stateAt(state).port;
  const Slot &slot = slots[state];
  for (int64_t i = 0; i < port.rank && !slot.hasValue; ++i) {
    const Axis &axis = stateAt(state).initialAxes[i];
    slot.extents[i] = axis.extent >= 0 ? axis.extent : symbols ? symbols[axis.symbol] : 0;
  }
  return {.device = {kDLCPU, 0},
          .ndim = static_cast<int32_t>(port.rank),
          .dtype = typeOf(port),
          .shape = slot.extents};
}

int64_t States::length() const {
  const bool isEmpty = !anyGrows() || !slots[leading].hasValue;
  return isEmpty ? 0 : lengthIn(stateAt(leading), slots[leading].extents);
}

Status States::beginRun(const int64_t *nextExtents, int64_t *symbols, ModelcError *error) {
  for (int64_t i = 0; i < modelcProgram.stateCount; ++i) {
    const State &state = stateAt(i);
    Slot &slot = slots[i];
    slot.isReplaced = !state.isInPlace && !state.isMeasured;
    copyExtents(slot.nextExtents, state.isMeasured ? slot.extents : nextExtents, state);
    nextExtents += state.port->rank;
    MODELC_TRY(checkBound(state, slot.nextExtents, error));
    if (state.capacitySymbol < 0)
      continue;
    // Doubling makes the copying cost a constant for each token.
    int64_t &capacity = symbols[state.capacitySymbol];
    if (const int64_t needed = lengthIn(state, slot.nextExtents);
        capacity < max<int64_t>(needed, 1))
      capacity = min(boundOf(state) > 0 ? noBound : max(2 * needed, leastCapacity),
                     modelcProgram.symbols[state.capacitySymbol].max);
  }
  for (int64_t i = 0; i < modelcProgram.stateCount; ++i) {
    const State &state = stateAt(i);
    const Slot &slot = slots[i];
    MODELC_TRY(makeRoom(
        i, state.capacitySymbol < 0 ? lengthIn(state, slot.extents) : symbols[state.capacitySymbol],
        error));
    if (slot.isReplaced)
      MODELC_TRY(
          reserve(secondBuffer(i), slot.nextExtents, lengthIn(state, slot.nextExtents), error));
  }
  return MODELC_OK;
}

/// Lays the state out in rows of this capacity.
Status States::makeRoom(int64_t state, int64_t capacity, ModelcError *error) {
  Slot &slot = slots[state];
  if (!slot.hasValue) {
    MODELC_TRY(reserve(currentBuffer(state), slot.extents, capacity, error));
    const int64_t length = lengthIn(stateAt(state), slot.extents);
    MODELC_TRY(fillWithZeros(
        bufferAt(currentBuffer(state), bytesFor(stateAt(state), slot.extents, length)), error));
  } else if (slot.capacity != capacity) {
    MODELC_TRY(reserve(secondBuffer(state), slot.extents, capacity, error));
    MODELC_TRY(copyRows(state, bufferAt(secondBuffer(state)), capacity, error));
    switchBuffers(state);
  }
  slot.capacity = capacity;
  return MODELC_OK;
}

Status States::reserve(int64_t buffer, const int64_t *extents, int64_t capacity,
                       ModelcError *error) {
  const State &state = stateAt(buffer / 2);
  return buffers.grow(buffer, state.port->device,
                      bytesFor(state, extents, max(capacity, boundOf(state))), 0, error);
}

Buffer States::bufferAt(int64_t buffer, int64_t bytes) const {
  return {static_cast<char *>(addresses()[buffer]), bytes,
          static_cast<Device>(stateAt(buffer / 2).port->device)};
}

/// Copies the state into rows of this capacity.
Status States::copyRows(int64_t state, const Buffer &to, int64_t capacity, ModelcError *error) {
  const Slot &slot = slots[state];
  const Buffer from = bufferAt(currentBuffer(state));
  const int64_t step = positionBytes(stateAt(state), slot.extents);
  const int64_t bytes = step * lengthIn(stateAt(state), slot.extents);
  for (int64_t row = 0; bytes > 0 && row < rowCount(stateAt(state), slot.extents); ++row)
    MODELC_TRY(copyBytes(queue, to.data + (row * capacity * step), to.device,
                         from.data + (row * slot.capacity * step), from.device, bytes, error));
  return MODELC_OK;
}

Status States::fillWithZeros(const Buffer &to, ModelcError *error) {
  if (to.bytes == 0)
    return MODELC_OK;
  if (!queue || to.device == Host) {
    __builtin_memset(to.data, 0, to.bytes);
    return MODELC_OK;
  }
  Array<char> zeros;
  MODELC_TRY(zeros.allocate(to.bytes, error));
  return copyBytes(queue, to.data, Cuda, zeros.data(), Host, to.bytes, error);
}

void States::switchBuffers(int64_t state) {
  buffers.swap(currentBuffer(state), secondBuffer(state));
  if (stateAt(state).isInPlace)
    buffers.release(secondBuffer(state));
}

Status States::keep(int64_t index, const void *data, const int64_t *extents, ModelcError *error) {
  const State &state = stateAt(index);
  const int64_t length = lengthIn(state, extents), bytes = bytesFor(state, extents, length);
  if (bytes == 0 && state.hasPlaceholder)
    return MODELC_OK;
  for (int64_t axis = 0; axis < state.port->rank; ++axis)
    if (const int64_t fixed = state.port->axes[axis].extent; fixed >= 0 && extents[axis] != fixed)
      return fail(error, MODELC_INVALID_TENSOR, "state '{}' is {}, but the run has made it {}",
                  state.port->name, shapeText(*state.port), shapeText(extents, state.port->rank));
  MODELC_TRY(checkBound(state, extents, error));
  MODELC_TRY(reserve(secondBuffer(index), extents, length, error));
  copyExtents(slots[index].nextExtents, extents, state);
  slots[index].isReplaced = true;
  const Buffer to = bufferAt(secondBuffer(index));
  return copyBytes(queue, to.data, to.device, data, to.device, bytes, error);
}

void States::noteSavedRows(int64_t state, const int64_t *offsets, const void *rows, int64_t count,
                           int64_t length) {
  slots[state].saved = {offsets, static_cast<const char *>(rows), length > 0 ? count : 0, length};
}

void States::commit() {
  for (int64_t state = 0; state < modelcProgram.stateCount; ++state) {
    Slot &slot = slots[state];
    copyExtents(slot.extents, slot.nextExtents, stateAt(state));
    slot.hasValue = true;
    slot.saved = {};
    if (slot.isReplaced) {
      switchBuffers(state);
      slot.capacity = lengthIn(stateAt(state), slot.extents);
    }
  }
}

Status States::rollBack() {
  Status status = MODELC_OK;
  for (int64_t state = 0; state < modelcProgram.stateCount; ++state) {
    if (slots[state].hasValue && slots[state].saved.count > 0)
      status = max(status, restore(state));
    slots[state].saved = {};
  }
  return status;
}

Status States::restore(int64_t state) {
  const SavedRows &saved = slots[state].saved;
  const Buffer to = bufferAt(currentBuffer(state));
  const int64_t *offsets = saved.offsets;
  Array<int64_t> copy;
  if (queue && to.device == Cuda) {
    MODELC_TRY(copy.allocate(saved.count, nullptr));
    MODELC_TRY(copyBytes(queue, copy.data(), Host, saved.offsets, Cuda,
                         saved.count * static_cast<int64_t>(sizeof *offsets), nullptr));
    offsets = copy.data();
  }
  const int64_t width = elementBytes(*stateAt(state).port), bytes = saved.length * width;
  for (int64_t row = 0; row < saved.count; ++row)
    if (offsets[row] >= 0)
      MODELC_TRY(copyBytes(queue, to.data + (offsets[row] * width), to.device,
                           saved.rows + (row * bytes), to.device, bytes, nullptr));
  return queue ? queue->synchronize(nullptr) : MODELC_OK;
}

void States::reset() {
  for (int64_t state = 0; state < modelcProgram.stateCount; ++state)
    slots[state].hasValue = false;
}

Status States::truncate(int64_t wanted, ModelcError *error) {
  if (!anyGrows())
    return fail(error, MODELC_INVALID_ARGUMENT, "the model has no state that grows");
  if (wanted < 0 || wanted > length())
    return fail(error, MODELC_INVALID_ARGUMENT, "a state of {} positions cannot be cut to {}",
                length(), wanted);
  for (int64_t i = 0; i < modelcProgram.stateCount && wanted < length(); ++i)
    if (!stateAt(i).isAppendOnly)
      return fail(error, MODELC_INVALID_ARGUMENT,
                  "state '{}' is not just appended to, so it cannot be taken back to an earlier "
                  "position; save it with get_state, or reset it",
                  stateAt(i).port->name);
  for (int64_t i = 0; i < modelcProgram.stateCount; ++i)
    if (const int64_t axis = stateAt(i).growingAxis; axis >= 0)
      slots[i].extents[axis] = min(slots[i].extents[axis], wanted);
  return MODELC_OK;
}

Status States::read(int64_t state, const Buffer &to, ModelcError *error) {
  MODELC_TRY(slots[state].hasValue
                 ? copyRows(state, to, lengthIn(stateAt(state), slots[state].extents), error)
                 : fillWithZeros(to, error));
  return queue ? queue->synchronize(error) : MODELC_OK;
}

Status States::write(int64_t state, const Buffer &from, const int64_t *extents,
                     ModelcError *error) {
  const int64_t length = lengthIn(stateAt(state), extents);
  MODELC_TRY(reserve(secondBuffer(state), extents, length, error));
  const Buffer to = bufferAt(secondBuffer(state));
  MODELC_TRY(copyBytes(queue, to.data, to.device, from.data, from.device, from.bytes, error));
  if (queue)
    MODELC_TRY(queue->synchronize(error));
  switchBuffers(state);
  Slot &slot = slots[state];
  copyExtents(slot.extents, extents, stateAt(state));
  slot.capacity = length;
  // So what was saved after a reset, with a batch of 0, restores that reset.
  slot.hasValue = from.bytes > 0;
  return MODELC_OK;
}

} // namespace modelc::runtime
