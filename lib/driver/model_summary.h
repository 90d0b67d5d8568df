// Describes an ONNX model for `modelc inspect`, as text or as JSON.
#pragma once

#include "onnx/import/survey.h"

namespace modelc {

/// Inputs, outputs, dynamic dimensions, operators and weights.
std::string summarizeAsText(const Graph &graph);
std::string summarizeAsJson(const Graph &graph);

/// The same for a model that cannot be imported: inputs, dimensions and unsupported nodes.
std::string summarizeAsText(const Survey &survey);
std::string summarizeAsJson(const Survey &survey);

} // namespace modelc
