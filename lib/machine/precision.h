// The precisions that a product of floats can be taken in. Its sums are float32 in each.
#pragma once

#include "ir/tensor/dtype.h"

namespace modelc {

enum class Precision : uint8_t { Fp32, Tf32, Fp16, Bf16 };

/// As --precision spells it.
std::string_view toString(Precision precision);
std::optional<Precision> parsePrecision(std::string_view name);

/// The type that operands are stored in.
DType storedType(Precision precision);

} // namespace modelc
