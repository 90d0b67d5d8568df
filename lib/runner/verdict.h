// Decides whether an output passes `modelc verify`. Beyond comparing it with a tolerance, this
// looks for channels that are wrong and allows for the model's sensitivity to rounding.
#pragma once

#include "ir/graph/graph.h"
#include "runner/compare.h"

namespace modelc {

struct Verdict : Comparison {
  /// Why the result means less than it seems to.
  std::vector<std::string> warnings;
};

/// Like compare(), but channels that are far off fail an output if they are most of it, and are a
/// warning otherwise.
Verdict judge(const Tensor &actual, const Tensor &expected, const Tolerance &tolerance);

/// For seeded inputs, which may lie outside the domain of a model's functions.
void warnIfNothingIsFinite(Verdict &verdict, const Tensor &expected);

/// Passes each failed output whose error the model's own sensitivity to rounding explains, on these
/// inputs. `expected` is the interpreter's, and measuring that takes several more runs of it.
void allowForRounding(std::span<Verdict> verdicts, const Graph &model,
                      std::span<const Tensor> inputs, std::span<const Tensor> actual,
                      std::span<const Tensor> expected, std::string_view precision);

} // namespace modelc
