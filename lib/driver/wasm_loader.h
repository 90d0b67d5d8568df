// Generates the ES module through which JavaScript calls NAME.wasm, and its TypeScript types.
#pragma once

#include "plan/plan.h"

namespace modelc {

struct WasmLoader {
  /// NAME.mjs and NAME.d.mts.
  std::string script;
  std::string types;
  /// A digest of all that the script assumes about the module, which must carry the same.
  std::string stamp;
};

WasmLoader generateWasmLoader(const Plan &plan, const std::string &weightsHash);

} // namespace modelc
