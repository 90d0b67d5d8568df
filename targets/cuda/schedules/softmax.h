// Recognizes a softmax, which flash attention computes in its own way.
#pragma once

#include "fusion/fused_kernel.h"

namespace modelc::cuda {

struct Softmax {
  /// The rows whose weights become 0 where they would be NaN.
  enum class Zeroed : uint8_t {
    None,
    Masked, ///< Those whose scores are all -inf.
    All,    ///< As exporters arrange it, for the sake of those that are masked.
  };

  /// What it is taken of.
  Expr score;
  Zeroed zeroed = Zeroed::None;
};

/// Nothing unless the loops store only a softmax along its rows, in whatever floating type.
std::optional<Softmax> asSoftmax(const Loops &loops);

} // namespace modelc::cuda
