// Sums the small windows of an 8-bit depthwise convolution in float32. That is exact, takes one FMA
// for each product, and spares the epilogue a conversion.
#pragma once

#include "fusion/fused_kernel.h"

namespace modelc::cpu {

/// Whether it is a convolution of bytes with few enough terms.
bool canSumInFloats(const Product &product);
/// The same results from float operands, if it is such a product. Otherwise the product itself.
Product withFloatSums(Product product);

} // namespace modelc::cpu
