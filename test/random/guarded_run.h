// Runs a compiled model with guard pages around its buffers, to catch out-of-bounds accesses.
#pragma once

#include "random/case.h"
#include "runner/compiled_library.h"

namespace modelc::test {

/// A buffer lies between two pages that cannot be read or written, and touches one of them.
enum class Flush : uint8_t { WithStart, WithEnd };

/// Gives each input, each output and the workspace such a buffer, so that an access beyond that
/// side kills the process. Inputs cannot be written.
///
/// The plan packs the intermediate tensors into the workspace, where no page can part them.
/// Instead, it is an error for a kernel to change any byte there outside its own tensors, provided
/// that evaluateFormula() can tell where they lie. The workspace and the outputs start with other
/// contents for each side.
Tensors runGuarded(const CompiledLibrary &library, const Tensors &inputs, Flush flush,
                   int64_t threads = 1, const char *cpuLevel = nullptr);

} // namespace modelc::test
