// Runs models that were compiled for other machines: under Node, or on an emulated Cortex-M4.
#pragma once

#include "driver/compile.h"

namespace modelc::test {

inline CompileOptions forWasm() { return {.triple = "wasm32"}; }
/// Its tests need what tools/setup/cortex_m installs, and so are slow ones.
inline CompileOptions forCortexM() { return {.triple = "thumbv7em-none-eabihf"}; }

bool isForeign(const CompileOptions &options);

/// Compiles the graph, and runs it on each list of inputs in turn, in one context. On the board, it
/// may use only the workspace and the stack that the compiler asked for.
std::vector<std::vector<Tensor>> runForeign(const Graph &graph, CompileOptions options,
                                            const std::vector<std::vector<Tensor>> &runs);

} // namespace modelc::test
