// Finds where folding a constant would store a large weight a second time.
#pragma once

#include "onnx/file/source_model.h"

#include <unordered_set>

namespace modelc {

/// The results of the Transposes of large constants that other nodes read too, as with tied
/// embeddings, provided that their readers take a transposed view at no cost.
std::unordered_set<std::string> transposesOfTiedWeights(const SourceGraph &graph,
                                                        const Values &constants);

} // namespace modelc
