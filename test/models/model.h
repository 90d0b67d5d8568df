// Models written in ONNX's text syntax, and tensors to run them on.
#pragma once

#include "ir/expr/shape.h"
#include "onnx/import/import.h"
#include "runner/port_info.h"
#include "support/error.h"

namespace modelc::test {

struct Model {
  std::string text;
  Graph graph;
};

/// An input whose name starts with 'w' is a weight: it becomes a constant with seeded contents.
Model parseModel(std::string text, ImportOptions options = {});

using Tensors = std::vector<Tensor>;

/// Floats lie in [-1, 1), and integers are 0 or 1.
Tensors seededInputs(const Model &model, const DimensionValues &dimensions = {});

std::vector<double> elementsOf(const Tensor &tensor);

/// The message of the error that `action` throws, provided that it is of this kind.
std::string errorOf(ErrorKind kind, const std::function<void()> &action);

} // namespace modelc::test
