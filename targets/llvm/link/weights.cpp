#include "llvm/link/weights.h"

#include "llvm/content_hash.h"
#include "llvm/emit/emit.h"
#include "runtime/core/basics.h"
#include "runtime/core/program.h"

namespace modelc::llvmgen {

DataSymbol weightsOn(Device device, const Plan &plan) {
  const DeviceMemory &memory = plan.memoryOf(device);
  DataSymbol symbol{weightsSymbols[std::to_underlying(device)], memory.weightsBytes};
  for (const Value &weight : memory.weights)
    symbol.pieces.push_back({plan.locations.at({weight, device}).position.asInteger().value(),
                             weight.constant()->bytes()});
  return symbol;
}

std::string hashOfWeights(const Plan &plan) {
  ContentHash hash;
  for (const Device device : {Device::Host, Device::Cuda})
    for (const auto &[offset, bytes] : weightsOn(device, plan).pieces)
      hash.add(fmt::format("{} {}", toString(device), offset)).add(bytes);
  return hash.digits();
}

void writeWeightsFile(const Path &file, const Plan &plan, const std::string &hash) {
  runtime::WeightsHeader header;
  hash.copy(header.hash, sizeof header.hash);
  FileWriter writer(file);
  writer.write(std::as_bytes(std::span(&header, 1)));
  for (const Device device : {Device::Host, Device::Cuda}) {
    writer.padTo(runtime::roundUp(writer.position(), runtime::bufferAlignment));
    writeSymbol(writer, weightsOn(device, plan));
  }
  writer.close();
}

} // namespace modelc::llvmgen
