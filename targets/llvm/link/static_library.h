// Links NAME.a, for Linux or for a microcontroller.
#pragma once

#include "llvm/link/linker.h"

namespace modelc::llvmgen {

/// What a static library adds to a firmware image.
struct Footprint {
  /// Code, tables and weights.
  int64_t flashBytes = 0;
  int64_t staticBytes = 0;
  /// The most that a call takes of the stack. Only a microcontroller's library records it.
  int64_t stackBytes = 0;
};

/// Its members are the code and the data. Its symbols start with the model's entry point, but for a
/// weak modelc_get_api, so any number of models link into one program.
Footprint linkStaticLibrary(const LinkInputs &inputs, const Path &library);

} // namespace modelc::llvmgen
