// What --precision changes. Arithmetic is float32 throughout, and only what is multiplied is
// rounded: masks, the inputs of softmax and normalizations, and pre-norm residuals keep their
// range.
#pragma once

#include "cuda/options.h"
#include "fusion/fused_kernel.h"
#include "fusion/layout.h"

#include <unordered_set>

namespace modelc::cuda {

/// The type that operands are stored in.
DType storedType(Precision precision);

/// False for weights on which float16 would overflow, or lose the digits of every element.
bool suitsFloat16(const Expr &operand);

bool isKeptInFp32(const Origins &nodes, const Options &options);

/// What a kernel's product is taken in: the half type that both its operands have, or else the
/// chosen precision, unless the kernel is kept in fp32 or has weights that do not fit.
Precision precisionOf(const FusedKernel &kernel, const Options &options);

/// A float32 operand, rounded to the nearest and in its storedType().
Expr roundedTo(Precision precision, const Expr &operand);
/// The same, except that tf32 is not rounded, so a plain load stays one.
Expr storedAs(Precision precision, const Expr &operand);

/// What to store in 16 bits: the intermediate tensors that products multiply, and embedding tables,
/// but none on the region's `boundary`.
std::unordered_set<Value> tensorsToNarrow(std::vector<FusedStep> &steps,
                                          const std::unordered_set<Value> &boundary,
                                          const Options &options);

/// Changes the type of those.
void narrowStorage(std::vector<FusedStep> &steps, const std::unordered_set<Value> &boundary,
                   const Options &options, Layouts &layouts);

} // namespace modelc::cuda
