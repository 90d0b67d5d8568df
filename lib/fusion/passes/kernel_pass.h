// What a kernel pass is given. A pass is a function `bool name(FusedProgram &, const PassTarget &)`
// that returns whether it changed anything; lib/driver/kernel_passes.def declares and orders them.
#pragma once

#include "fusion/fused_program.h"
#include "fusion/precision.h"
#include "machine/machine.h"

namespace modelc {

/// Why something cannot be done, in words for the user. Nothing if it can.
using Refusal = std::optional<std::string>;

/// The back end that a program is being prepared for.
struct PassTarget {
  /// "cpu" or "cuda".
  std::string_view name;
  Machine machine;
  PrecisionOptions precision;
  /// Whether its schedules can take a kernel that is an Attention.
  std::function<Refusal(const FusedKernel &)> refuseAttention;
  /// Whether its schedules gain from a product's operands being rounded.
  std::function<bool(const Product &)> gainsFromRounding = [](const Product &) { return true; };
  /// Whether the same goes for queries, keys and values that are stored rounded.
  bool narrowsAttention = true;
  /// The names of passes that it is better off without.
  std::vector<std::string> unsuitedPasses;
};

} // namespace modelc
