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

/// `body` is called again whenever it shows that a state takes more forms than was thought, and
/// what it built before is dropped.
///
/// `isAppendedTo` marks the sequences of which the body makes no use, except to append one element.
/// If that has the same shape on every trip, it is stacked, and nothing is copied again.
LoopOperands repeat(OpContext &op, const Expr &tripCount, const Operands &initialStates,
                    const std::function<LoopOperands(const Expr &, const Operands &)> &body,
                    std::vector<bool> isAppendedTo = {});

} // namespace modelc
