// Imports nodes that read a Choice: an operand whose rank or presence is only known at run time.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// The only alternative that may hold, or else a Choice.
Operand oneOf(std::vector<Alternative> alternatives, const std::string &cause);
/// An operand that is not a Choice has one alternative, itself.
std::vector<Alternative> alternativesOf(const Operand &operand);
/// The operands with each Choice replaced by one of its alternatives, for checking their types.
Operands withoutChoices(Operands operands);

/// `ifTrue` or `ifFalse`, which are alike in their types and ranks.
Values selected(OpContext &op, const Expr &condition, const Values &ifTrue, const Values &ifFalse);

/// Whether the node has to tell apart the alternatives of an operand.
bool dependsOnChoice(const OpContext &op);

/// Imports the node again, as a section of its own, after calling the function on that section.
using ImportAgain =
    std::function<ImportedSection(const Expr &condition, const std::function<void(Section &)> &)>;

/// Imports the node as a branch, with a side for each alternative that it accepts. Results of equal
/// rank merge into plain tensors, so successive Choices do not multiply the work.
Operands importForEachAlternative(OpContext &op, const ImportAgain &importAgain);

/// Turns the operand into the graph's output `name`, which must be a tensor of one rank. From a
/// Choice it takes the declared rank, and a run that yields another fails. Undefined if the operand
/// is not a tensor.
Value settleOutput(OpContext &op, const Operand &operand, const SourceGraph &graph,
                   const std::string &name);

} // namespace modelc
