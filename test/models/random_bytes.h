// Quantized models and inputs whose bytes cover their whole range.
#pragma once

#include "models/targets.h"

#include <random>

namespace modelc::test {

/// Half of the elements are at an end of the range, where a saturating instruction would show.
Tensor randomBytes(DType type, const Extents &extents, std::mt19937 &random);

/// Like parseModel(), with such bytes for its integer weights.
Model quantizedModel(const std::string &text);

/// Like checkAgainstInterpreter(), with such bytes for the integer inputs.
void checkOnBytes(const Model &model, const Targets &targets,
                  const std::vector<DimensionValues> &sizes = {{}});

} // namespace modelc::test
