// Prints the table of supported operators for `modelc list`.
#pragma once

#include "onnx/import/import.h"

namespace modelc {

/// A table of ONNX's default domain, then of what ONNX Runtime and plug-ins add: each operator, its
/// first opset, and what modelc does with it.
std::string listOperators(const CustomOperators &custom);

} // namespace modelc
