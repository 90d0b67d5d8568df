// Builds a loop whose states may be any operands, such as sequences and optionals. Builder::loop()
// carries only tensors.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// As Builder::LoopValues.
struct LoopOperands {
  Operands states;
  Values stacks;
  Expr goesOn = true;
};

/// If a state turns out to need a wider Encoding, `body` is called again, and what it built before
/// is dropped.
///
/// `isAppendedTo` marks the sequences that the body only appends one element to. If that element
/// has the same shape on every trip, it is stacked, which avoids copying the sequence on each trip.
LoopOperands repeat(OpContext &op, const Expr &tripCount, const Operands &initialStates,
                    const std::function<LoopOperands(const Expr &, const Operands &)> &body,
                    std::vector<bool> isAppendedTo = {});

} // namespace modelc
