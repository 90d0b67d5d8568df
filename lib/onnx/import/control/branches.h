// Imports a two-way branch whose condition is only known at run time, such as an If.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// Appends a section to what the node has built so far, and returns its results.
Operands addSection(OpContext &op, ImportedSection section);

/// Fails a run unless the condition holds, which is assumed from then on. Leaves a remark.
void refuseUnless(OpContext &op, const Expr &condition, const std::string &message);

struct Side {
  /// Completes "it cannot run if ...".
  std::string situation;
  /// Is given the condition under which the side runs.
  std::function<ImportedSection(const Expr &)> import;
};

struct Branches {
  /// On symbols.
  Expr condition;
  Side then, otherwise;
  /// The Choice::cause of any result that becomes a Choice.
  std::string cause;
  /// Whether results that follow from the symbols on both sides still do so afterwards.
  bool keepsKnownElements = false;
};

/// The results of the side that runs. If importing one side throws OperandMismatch, a run that
/// takes that side fails, and the other side is imported without a branch.
Operands importBranches(OpContext &op, const Branches &branches);

} // namespace modelc
