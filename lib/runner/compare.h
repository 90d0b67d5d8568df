// Compares an output with the expected tensor within a tolerance, for `modelc verify`.
#pragma once

#include "ir/tensor/tensor.h"

namespace modelc {

/// Whatever is set must hold. With nothing set, floats are held to the relative L2 error that suits
/// `precision`, or their own type if that is coarser. Integers must be equal unless `rtol` or
/// `atol` is set. NaN and infinity must always be in the same places.
struct Tolerance {
  std::optional<double> relativeL2;
  /// Each element must satisfy |actual - expected| <= atol + rtol |expected|. One left unset is 0.
  std::optional<double> rtol;
  std::optional<double> atol;
  /// "fp32", "tf32", "fp16" or "bf16".
  std::string precision = "fp32";

  bool isDefault() const { return !relativeL2 && !rtol && !atol; }
};

struct Comparison {
  bool matches = false;
  /// Both are over the finite elements.
  double relativeL2 = 0;
  double maxAbsoluteError = 0;
  /// One line: the error, and for a mismatch what is wrong and where.
  std::string summary;
};

/// Room for the rounding error that a deep network gathers at each precision.
double defaultRelativeL2(DType type, std::string_view precision);

Comparison compare(const Tensor &actual, const Tensor &expected, const Tolerance &tolerance = {});

} // namespace modelc
