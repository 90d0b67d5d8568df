// How much static memory a library for a microcontroller gets: enough for one model and one
// context.
#pragma once

#include "runtime/core/basics.h"
#include "runtime/core/program.h"

namespace modelc::runtime {

/// What a block takes of the pool, with its header.
constexpr int64_t pooledBytes(int64_t bytes) {
  return microcontrollerAlignment + roundUp(bytes, microcontrollerAlignment);
}

// static_memory.cpp checks these against the runtime's types.
/// The model, the context and its handle.
inline constexpr int64_t objectBytes = 512;
/// A port's Buffer, its address and its size.
inline constexpr int64_t bytesPerPort = 48;
/// A state's Slot.
inline constexpr int64_t bytesPerState = 56;
/// A growing buffer's Block, and two addresses.
inline constexpr int64_t bytesPerBuffer = 64;
/// A symbol has a value and a source, and a state's axis three extents.
inline constexpr int64_t bytesPerSymbol = 16;
inline constexpr int64_t bytesPerAxis = 24;
/// The context has 14 arrays, each a block of its own.
inline constexpr int64_t mostArrays = 16;

/// What the context's arrays have entries for.
struct Counts {
  int64_t symbols;
  int64_t ports;
  /// Of the outputs and the states.
  int64_t axes;
  int64_t states;
  /// Growing buffers, and two for each state.
  int64_t buffers;
};

/// All but the contents of those buffers.
constexpr int64_t bookkeepingBytes(const Counts &counts) {
  return objectBytes + (mostArrays * pooledBytes(1)) + (counts.symbols * bytesPerSymbol) +
         (counts.ports * bytesPerPort) + (counts.axes * bytesPerAxis) +
         (counts.states * bytesPerState) + (counts.buffers * bytesPerBuffer);
}

} // namespace modelc::runtime
