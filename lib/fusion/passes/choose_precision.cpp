#include "fusion/passes/kernel_pass.h"

namespace modelc {

/// Says what each product of floats is taken in: the half type that both its operands have, or else
/// the precision that the user wants. Leaves it in fp32 if the machine has no instruction for that,
/// if the user keeps one of its nodes in fp32, or if its weights do not fit float16.
bool choosePrecision(FusedProgram &program, const PassTarget &target) {
  bool changed = false;
  forEachKernel(program.nodes, [&](FusedKernel &kernel) {
    Product *product = kernel.as<Product>();
    if (!product || product->lhs.dtype() != DType::Float32 || !target.gainsFromRounding(*product))
      return;
    std::optional<Precision> own = ownPrecision(*product);
    if (own && !target.machine.dotFor(*own) && target.precision.wanted == Precision::Bf16)
      own.reset();
    const Precision precision = own.value_or(target.precision.wanted);
    if (precision == Precision::Fp32 || !target.machine.dotFor(precision) ||
        (!own && target.precision.keepsInFp32(kernel.origins)))
      return;
    if (!own && precision == Precision::Fp16 &&
        !(suitsFloat16(product->lhs) && suitsFloat16(product->rhs))) {
      program.remarks.push_back(
          {product->origin, "stays in fp32: its weights are too large or too small for float16"});
      return;
    }
    product->precision = precision;
    changed = true;
  });
  return changed;
}

} // namespace modelc
