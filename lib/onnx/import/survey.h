// Finds a model's inputs and unsupported nodes without importing it, so that even a model that is
// refused can be described.
#pragma once

#include "onnx/file/source_model.h"
#include "onnx/import/import.h"

namespace modelc {

struct UnsupportedNode {
  std::string name;
  std::string opType;
  /// The version of the operator's domain at this node; 0 if the domain is not imported.
  int64_t opset;
  std::string reason;
};

/// The nodes whose operator modelc lacks, in the main graph and its subgraphs and functions.
std::vector<UnsupportedNode> findUnsupportedNodes(const SourceModel &model,
                                                  const CustomOperators &custom);

struct Survey {
  /// The inputs that have a supported type and a declared rank.
  Values inputs;
  PortMeanings meanings;
  std::vector<UnsupportedNode> unsupported;
};

/// Nothing if the file is too broken even for this; importing it says why.
std::optional<Survey> surveyModel(const Path &file, const CustomOperators &custom);

} // namespace modelc
