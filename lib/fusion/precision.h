// What --precision changes. Arithmetic is float32 throughout, and only what is multiplied is
// rounded: masks, the inputs of softmax and normalizations, and pre-norm residuals keep their
// range.
#pragma once

#include "fusion/fused_program.h"
#include "machine/machine.h"

namespace modelc {

/// What the user asks for.
struct PrecisionOptions {
  Precision wanted = Precision::Fp32;
  /// Patterns of the nodes that are spared from it; see matchesAny().
  std::vector<std::string> keptInFp32;

  bool keepsInFp32(const Origins &nodes) const;
};

/// False for weights on which float16 would overflow, or lose the digits of every element.
bool suitsFloat16(const Expr &operand);

/// The half type that both operands are widened from, if there is one.
std::optional<Precision> ownPrecision(const Product &product);

/// `e` without its fences, and without the conversions of a float32 to a half type and back.
Expr withoutRounding(const Expr &e);

/// A float32 operand, rounded to the nearest and in its storedType().
Expr roundedTo(Precision precision, const Expr &operand);
/// The same, except that tf32 is not rounded, so a plain load stays one.
Expr storedAs(Precision precision, const Expr &operand);

} // namespace modelc
