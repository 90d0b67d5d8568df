// Finds nvcc and runs it.
#pragma once

#include "machine/precision.h"
#include "support/files.h"

#include <vector>

namespace modelc::cuda {

struct NvccOptions {
  /// If empty, nvcc is looked for in CUDA_HOME and then on the PATH.
  Path program;
  /// Machine code is built for each, and PTX for the newest. Empty for the default.
  std::vector<std::string> architectures;
};

/// The architectures to build for, oldest first, as in 80 for sm_80. One that is misspelled, or
/// that lacks the precision, is a usage error.
std::vector<int> architecturesFor(const NvccOptions &options, Precision precision);

/// An environment error if there is none.
Path findNvcc(const NvccOptions &options);

struct DeviceCode {
  std::string fatbin;
  /// What ptxas says that each kernel takes.
  std::string report;
};

/// With `listings` set, keeps the PTX, the fatbin and the report there.
DeviceCode compileDeviceCode(std::string_view source, const Path &nvcc,
                             const std::vector<int> &architectures, int jobs, const Path &listings);

} // namespace modelc::cuda
