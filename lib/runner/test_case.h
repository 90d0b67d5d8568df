// Reads a folder in the layout of ONNX's test cases: test_data_set_N, and perhaps data.json.
#pragma once

#include "runner/compare.h"
#include "support/files.h"

namespace modelc {

/// The test_data_set_N in `folder`, in the order of N. None if `folder` is a data set itself.
std::vector<Path> dataSetsIn(const Path &folder);

/// The `rtol` and `atol` of the folder's data.json. If it has only one, the other is ONNX's
/// default.
Tolerance toleranceOfCase(const Path &folder);

} // namespace modelc
