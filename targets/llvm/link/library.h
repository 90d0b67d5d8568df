// Builds a library from a plan: generates its host code, and links that with the weights and the
// runtime.
#pragma once

#include "llvm/code_cache.h"
#include "llvm/cpu_levels.h"
#include "llvm/link/static_library.h"
#include "plan/plan.h"
#include "support/files.h"

namespace modelc::llvmgen {

/// NAME.so, NAME.a or NAME.wasm.
enum class LibraryKind : uint8_t { Shared, Static, Wasm };

struct LibraryOptions {
  LibraryKind kind = LibraryKind::Shared;
  CpuLevels levels;
  std::string_view graphJson;
  /// Empty unless the plan uses the GPU.
  std::string_view fatbin;
  /// The model's own name for modelc_get_api.
  std::string entryPoint;
  /// Where to keep LLVM IR and assembly, if anywhere.
  Path listings;
  int jobs = 1;
  /// Of the plan's weights file, if it has one.
  std::string weightsHash;
  /// What a WebAssembly module's loader knows it by.
  std::string stamp;
};

/// Only a static library has a footprint.
Footprint buildLibrary(const Plan &plan, const LibraryOptions &options, CodeCache &cache,
                       const Path &library);

} // namespace modelc::llvmgen
