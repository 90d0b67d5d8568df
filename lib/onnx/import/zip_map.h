// A ZipMap is imported as its matrix of scores. This finds the labels that go with such an output.
#pragma once

#include "onnx/file/source_model.h"

namespace modelc {

/// By the name of each output that a ZipMap of the main graph makes, directly or through Identity.
/// Any other output that is declared to hold maps is a model error.
std::map<std::string, Labels> labelsOfOutputs(const SourceModel &model);

} // namespace modelc
