// Recognizes the expressions that quantized tensors are read through.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

inline constexpr int64_t largestCenteredByte = 255;

/// Whether `e` is an int32 in -255..255 by its form: a byte, or a byte less its zero point.
bool isCenteredByte(const Expr &e);

/// Whether `e` only loads a byte and widens it, perhaps with a zero point and a scale.
bool isDequantization(const Expr &e);

} // namespace modelc
