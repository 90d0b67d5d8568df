// Looks up the model's ports, that is its inputs and outputs, and describes them in error messages.
#pragma once

#include "runtime/core/program.h"
#include "runtime/core/status.h"
#include "runtime/core/text.h"

namespace modelc::runtime {

/// Ports are numbered with the inputs first and the outputs after them.
inline int64_t portCount() { return modelcProgram.inputCount + modelcProgram.outputCount; }

inline bool isInput(int64_t index) { return index < modelcProgram.inputCount; }

/// For checks and messages, the states are numbered after the ports.
inline int64_t portOfState(int64_t state) { return portCount() + state; }

inline const Port &portAt(int64_t index) {
  if (index >= portCount())
    return *modelcProgram.states[index - portCount()].port;
  return isInput(index) ? modelcProgram.inputs[index]
                        : modelcProgram.outputs[index - modelcProgram.inputCount];
}

/// The states count as outputs after the last.
inline int64_t outputAxesBefore(int64_t output) {
  int64_t axes = 0;
  for (int64_t i = 0; i < output; ++i)
    axes += portAt(modelcProgram.inputCount + i).rank;
  return axes;
}

inline int64_t elementBytes(const Port &port) { return (port.typeBits + 7) / 8; }

inline DLDataType typeOf(const Port &port) {
  return {static_cast<uint8_t>(port.typeCode), static_cast<uint8_t>(port.typeBits), 1};
}

inline DLDeviceType deviceTypeOf(int64_t device) { return device == Cuda ? kDLCUDA : kDLCPU; }

/// "input 'image'".
Text portText(int64_t index);
/// "float32".
Text typeText(DLDataType type);
/// "[2,3]".
Text shapeText(const int64_t *extents, int64_t rank);
/// "[batch,3]".
Text shapeText(const Port &port);

} // namespace modelc::runtime
