// The routines that LLVM calls where a CPU has no instruction. They normally come from libgcc.
#include "runtime/linux/half_floats.h"

namespace modelc::runtime {

// Both 16-bit types travel in the low bits of a vector register, so _Float16 stands for either.
extern "C" {

_Float16 __truncdfhf2(double value) {
  return __builtin_bit_cast(_Float16, narrowFloat<float16FractionBits>(value));
}

_Float16 __truncdfbf2(double value) {
  return __builtin_bit_cast(_Float16, narrowFloat<bfloat16FractionBits>(value));
}

_Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }
_Float16 __truncsfbf2(float value) { return __truncdfbf2(value); }

float __extendhfsf2(_Float16 value) { return widenFloat16(__builtin_bit_cast(uint16_t, value)); }
double __extendhfdf2(_Float16 value) { return __extendhfsf2(value); }

} // extern "C"

} // namespace modelc::runtime
