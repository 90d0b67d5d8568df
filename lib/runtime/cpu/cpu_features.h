// Tells which features this CPU lacks, so that a mismatch is an error and not an illegal
// instruction.
#pragma once

#include "runtime/core/text.h"

#include <stdint.h>

namespace modelc::runtime {

/// Asks about each feature at most once, since in a virtual machine that traps to the host.
class CpuFeatures {
public:
  /// Those of `wanted` that this machine lacks; both lists have commas between the names. A name
  /// that feature_tables.h does not have is ignored.
  Text missingFrom(const char *wanted);

private:
  bool has(size_t feature);

  // A bit for each feature of the table.
  uint64_t asked = 0;
  uint64_t present = 0;
};

} // namespace modelc::runtime
