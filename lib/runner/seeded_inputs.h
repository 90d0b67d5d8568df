// Makes reproducible pseudo-random inputs, for running a model when the user gives none.
#pragma once

#include "runner/port_info.h"

namespace modelc {

/// Parses each NAME=N.
DimensionValues parseDimensions(std::span<const std::string> assignments);

/// The same inputs every time, on every machine. A dynamic dimension that is not given is 1, or the
/// nearest value that its bounds allow.
///
/// Floats lie in [-1, 1). Integers are 0 or 1, which index any table of two rows; they are all 0 if
/// a float input has an axis of one element, which they might index. Going by their names, masks
/// are all ones, so that no row is masked out, and token types all zeros, since some models have
/// only one.
std::vector<Tensor> seededInputs(std::span<const PortInfo> inputs,
                                 const DimensionValues &dimensions = {});

/// Seeded inputs in which the large tensors of integers, such as bytes, pixels and tokens, hold 0
/// to 127. Zeros and ones exercise little of a model, and are so alike that a variance taken over
/// them is mostly rounding. These may be out of range as indices. Nothing if no input is of that
/// kind.
std::optional<std::vector<Tensor>> withVariedIntegers(std::span<const PortInfo> inputs,
                                                      std::vector<Tensor> seeded);

} // namespace modelc
