// Measures how sensitive a model is to rounding (Monte Carlo arithmetic): it perturbs the
// interpreter's results by as much as another correct implementation could differ.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

struct Environment;

struct RoundingNoise {
  uint64_t seed = 0;
  /// The relative spacing of the type that products are rounded to, if it is coarser than theirs.
  double spacing = 0;

  /// Perturbs the results of a sum or of a math function. Equal numbers stay equal, and numbers
  /// with few significant bits, which are probably exact, do not change.
  void apply(const Node &node, const Environment &environment, std::span<Tensor> results) const;
};

/// Like interpret(), with that noise on every result.
std::vector<Tensor> interpretWithNoise(const Graph &graph, std::span<const Tensor> inputs,
                                       const RoundingNoise &noise);

} // namespace modelc
