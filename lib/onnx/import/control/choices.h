// Imports nodes that read a Choice: an operand whose rank or presence is only known at run time.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// The only alternative that may hold, or else a Choice.
Operand oneOf(std::vector<Alternative> alternatives, const std::string &cause);
/// Anything but a Choice is its own only alternative.
std::vector<Alternative> alternativesOf(const Operand &operand);
/// The operands with each Choice replaced by one of its alternatives, for checking their types.
Operands withoutChoices(Operands operands);

/// `ifTrue` or `ifFalse`, which are alike in their types and ranks.
Values selected(OpContext &op, const Expr &condition, const Values &ifTrue, const Values &ifFalse);

/// Whether the node has to tell apart the alternatives of an operand.
bool dependsOnChoice(const OpContext &op);

/// Imports the node again, as a section of its own, after calling the function on that section.
using ImportAgain =
    std::function<Block(const Expr &condition, const std::function<void(Section &)> &)>;

/// Makes a branch of the node, with a side for each alternative that suits it. Results that agree
/// in rank are plain tensors again, so the work does not multiply from one Choice to the next.
Operands importForEachAlternative(OpContext &op, const ImportAgain &importAgain);

/// For the output `name` of a graph, which has to be a tensor of one rank. If there is a choice of
/// ranks, the declared one is taken, and a run that comes to another fails. Undefined if the
/// operand is not a tensor.
Value settleOutput(OpContext &op, const Operand &operand, const SourceGraph &graph,
                   const std::string &name);

} // namespace modelc
