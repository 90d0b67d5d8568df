// Runs LLD inside this process, so that compiling needs no system linker.
#pragma once

#include "llvm/link/data_object.h"

namespace modelc::llvmgen {

/// What a library of any kind is made of.
struct LinkInputs {
  Architecture architecture;
  /// The plan, the kernels and the runtime.
  std::vector<Path> objects;
  /// What plug-ins link in.
  std::vector<Path> foreign;
  std::vector<DataSymbol> data;
  /// By device.
  std::vector<DataSymbol> weights;
  /// The model's own name for modelc_get_api.
  std::string entryPoint;
  Path workFolder;
};

bool isSharedLibrary(const Path &file);

/// The first argument is "ld.lld" or "wasm-ld".
void runLinker(const std::vector<std::string> &arguments, const Path &output,
               bool hasForeignCode = false);

} // namespace modelc::llvmgen
