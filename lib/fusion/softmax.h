// Recognizes a softmax, which flash attention computes in its own way.
#pragma once

#include "fusion/gemm.h"

namespace modelc {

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

/// The softmax's operand at each point of the scores' product, in terms of its sum.
Expr scoreInTermsOf(const Gemm &scores, const Loops &softmax, const Expr &operand);

} // namespace modelc
