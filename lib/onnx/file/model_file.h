// Parses an ONNX model, in the binary format or the text syntax, into a SourceModel.
#pragma once

#include "onnx/file/source_model.h"
#include "support/files.h"

namespace modelc {

/// Reads a model's file. Errors name it, and if it is no model they say what it may be.
SourceModel readModel(const Path &file, const std::function<void(const Path &)> &onDataFile = {});

/// Parses ONNX's text syntax. Without a header, the opset is 20.
SourceModel parseModelText(std::string_view text);

} // namespace modelc
