// Lays out a plan's weights for the library, or writes them to a separate weights file.
#pragma once

#include "llvm/link/data_object.h"
#include "plan/plan.h"

namespace modelc::llvmgen {

/// A device's weights, as they lie in a library or in a weights file.
DataSymbol weightsOn(Device device, const Plan &plan);

/// A hash of both devices' weights and their offsets.
std::string hashOfWeights(const Plan &plan);

/// Writes a file that starts with a runtime::WeightsHeader.
void writeWeightsFile(const Path &file, const Plan &plan, const std::string &hash);

} // namespace modelc::llvmgen
