// Turns a model's declared inputs into IR values, applying --dim, --shape, --const and
// --keep-input.
#pragma once

#include "onnx/file/source_model.h"
#include "onnx/import/control/shared_axes.h"
#include "onnx/import/import.h"

namespace modelc {

struct GraphInputs {
  /// What a run is given, in the model's order.
  Values fed;
  /// The names of those that are the bytes of strings.
  std::set<std::string> strings;
  /// The initializers, and the inputs that --const fixes.
  Values constants;
  /// For errors further on: which shapes come from the options, and not from the model.
  std::vector<std::string> notes;
  /// Their state before the first node.
  SharedAxes sharedAxes;
};

/// Applies the options to the declared inputs. An input that has an initializer is a constant,
/// unless it is to be kept.
GraphInputs resolveInputs(const SourceModel &model, const ImportOptions &options);

} // namespace modelc
