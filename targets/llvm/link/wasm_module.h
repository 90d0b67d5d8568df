// Links NAME.wasm.
#pragma once

#include "llvm/link/linker.h"

namespace modelc::llvmgen {

/// It imports nothing. It exports its memory, its table of functions, modelc_get_api,
/// modelc_allocate and modelc_free. Weights that have a size but no pieces only get room. `stamp`
/// goes into the custom section "modelc".
void linkWasmModule(const LinkInputs &inputs, std::string_view stamp, const Path &module);

} // namespace modelc::llvmgen
