// The operators that ONNX Runtime adds to ONNX, one family to a file.
#pragma once

#include "onnx/operators.h"

namespace modelc::microsoft {

ContribOperators activationOperators();

} // namespace modelc::microsoft
