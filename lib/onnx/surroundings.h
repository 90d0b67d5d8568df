#pragma once

#include "ir/builder.h"
#include "ir/rewrite.h"
#include "ir/size_facts.h"
#include "onnx/element_tracer.h"
#include "onnx/operand.h"
#include "onnx/source_model.h"

namespace modelc {

/// What is known within a straight run of nodes: the main graph, a branch or a loop's body.
struct Section {
  /// The symbol of each element that has been measured, by its ElementTracer::origin().
  Substitution measured;
  /// Those that can be checked on entering the section.
  std::vector<Requirement> requirements;
  /// The iteration of each loop around the section.
  Exprs iterations;
  /// What the requirements so far imply, with those of the sections around this one.
  SizeFacts facts;
};

/// What an importer may ask of the graph around its node.
struct Surroundings {
  const ElementTracer &tracer;
  Section &section;
  /// Imports a subgraph ahead of the node, as part of the same section.
  std::function<Operands(const SourceGraph &, const Operands &arguments)> importInline;
  /// Imports a subgraph into a builder, as a section of its own. A branch has the iteration 0.
  std::function<Operands(Builder &, const SourceGraph &, const Operands &arguments,
                         const Expr &iteration)>
      importSection;
};

} // namespace modelc
