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

/// The model, the context and its handle.
inline constexpr int64_t objectBytes = 512;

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
  constexpr int64_t arrays = 14, perSymbol = 16, perPort = 44, perAxis = 24, perState = 48,
                    perBuffer = 56;
  return objectBytes + (arrays * pooledBytes(1)) + (counts.symbols * perSymbol) +
         (counts.ports * perPort) + (counts.axes * perAxis) + (counts.states * perState) +
         (counts.buffers * perBuffer);
}

} // namespace modelc::runtime
