// Helpers for the importer's tests, which write a model in ONNX's text syntax and check what the
// interpreter computes from it, or how it fails.
#pragma once

#include "onnx/import/import.h"

#include <catch2/catch_test_macros.hpp>

#include <limits>

namespace modelc {

using Tensors = std::vector<Tensor>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Tensor floats(Extents extents, const std::vector<double> &values);
Tensor ints(Extents extents, const std::vector<int64_t> &values, DType type = DType::Int64);
Tensor bools(Extents extents, const std::vector<int64_t> &values);
Tensor strings(Extents extents, const std::vector<std::string> &values);
/// The floats 1, 2, 3, ...
Tensor counting(const Extents &extents);
Tensor filled(const Extents &extents, double value, DType type = DType::Float32);

/// Puts a header before a model in ONNX's text syntax.
std::string atOpset(int opset, std::string_view model);
/// The same with this version of ai.onnx.ml, whose operators are written `ml.Name`.
std::string atMlOpset(int opset, std::string_view model);

/// Imports a model and verifies the graph.
Graph importVerified(std::string_view model, const ImportOptions &options = {});

/// Interprets the graph. Floats may be off by a few units in the fifth digit.
void checkOutputs(const Graph &graph, const Tensors &inputs, const Tensors &expected);
void checkOutputs(std::string_view model, const Tensors &inputs, const Tensors &expected);

/// Checks that `action` fails with this kind of error, whose message or notes have each phrase.
void checkFails(ErrorKind kind, const std::function<void()> &action,
                const std::vector<std::string> &phrases);
/// The import is a model error.
void checkRefused(std::string_view model, const std::vector<std::string> &phrases);
/// The import succeeds, but these inputs are a usage error.
void checkRunFails(std::string_view model, const Tensors &inputs,
                   const std::vector<std::string> &phrases);

} // namespace modelc
