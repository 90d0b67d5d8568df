// What the importer of one node sees of the graph around it, and how it imports its subgraphs.
#pragma once

#include "ir/expr/rewrite.h"
#include "ir/graph/builder.h"
#include "ir/graph/size_facts.h"
#include "onnx/file/source_model.h"
#include "onnx/import/control/assumptions.h"
#include "onnx/import/control/shared_axes.h"
#include "onnx/import/element_tracer.h"
#include "onnx/import/operand.h"
#include "support/error.h"

namespace modelc {

/// A node cannot accept its operands. Inside a branch this only fails the runs that reach the node,
/// whereas other model errors stop the import.
struct OperandMismatch : Error {
  explicit OperandMismatch(const Error &error) : Error(error) {}
};

/// What is known within a straight-line sequence of nodes: the main graph, a branch or a loop's
/// body.
struct Section {
  /// The symbol of each element that has been measured, by its ElementTracer::origin().
  Substitution measured;
  /// The requirements that can be checked on entering the section.
  std::vector<Requirement> requirements;
  /// The iteration of each loop around the section.
  Exprs iterations;
  /// What the requirements so far imply, with those of the sections around this one.
  SizeFacts facts;
  /// The conditions of the branches around the section.
  Assumptions assumptions;
  SharedAxes sharedAxes;
  /// The inputs that --state names.
  Values states;
  /// Tell the user which paths would fail a run.
  std::vector<Remark> remarks;
};

/// A section that has been imported, and is yet to be put somewhere.
struct ImportedSection {
  std::vector<Requirement> requirements;
  std::vector<Node> nodes;
  std::vector<Remark> remarks;
  Operands results;
};

/// What an importer may ask of the graph around its node.
struct EnclosingGraph {
  const ElementTracer &tracer;
  Section &section;
  /// The section's nodes before this one.
  std::vector<Node> &nodes;
  /// Imports a subgraph ahead of the node, as part of the same section.
  std::function<Operands(const SourceGraph &, const Operands &arguments)> importInline;
  /// Imports a subgraph as a section of its own, which runs only if the condition holds. A branch
  /// has the iteration 0.
  std::function<ImportedSection(const SourceGraph &, const Operands &arguments,
                                const Expr &iteration, const Expr &condition)>
      importSection;
};

} // namespace modelc
