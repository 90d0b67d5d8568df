// The operators that ONNX Runtime adds to ONNX, one family to a file.
#pragma once

#include "onnx/import/operators.h"

namespace modelc::microsoft {

ContribOperators attentionOperators();
ContribOperators blockQuantizedOperators();
ContribOperators experimentalOperators();
ContribOperators fusedOperators();
ContribOperators groupQueryOperators();
ContribOperators integerProductOperators();
ContribOperators normalizationOperators();
ContribOperators qLinearOperators();
ContribOperators rotaryOperators();

/// The importer of an operator of ONNX's, for one that differs from it only in name or in types.
Operator aliasOf(const std::string &standardName, std::string_view name);

} // namespace modelc::microsoft
