// CUDA's math library, for checked_prelude.h. Functions that are inexact in CUDA are made inexact
// here, so that a kernel which relies on an exact result fails in the simulator too.
#pragma once

// NOLINTBEGIN

namespace modelc::cuda::simulation {

/// Moves a correctly rounded `result` by 1 to `ulps` units in the last place. The distance and the
/// direction follow from `argument`, so that the same call always gives the same bits.
///
/// C's special values stay, since CUDA's functions return those too: zero, one, infinity and NaN.
/// No result moves past one, which bounds many functions, and none enters or leaves the subnormals.
template <class T> T perturb(T result, int ulps, double argument) {
  const T magnitude = result < 0 ? -result : result;
  if (!__builtin_isnormal(result) || magnitude == 1)
    return result;
  const Word hash = (__builtin_bit_cast(Word, argument) * 0x9e3779b97f4a7c15ULL >> 32) % 65521;
  const int distance = 1 + int(hash / 2 % ulps);
  Word bits = 0;
  __builtin_memcpy(&bits, &magnitude, sizeof(T));
  bits += hash % 2 ? distance : -distance;
  T moved;
  __builtin_memcpy(&moved, &bits, sizeof(T));
  if (!__builtin_isnormal(moved) || (moved < 1) != (magnitude < 1))
    return result;
  return result < 0 ? -moved : moved;
}

} // namespace modelc::cuda::simulation

// The host computes each result in a wider type, so that rounding it is correct. These have C++
// linkage, which keeps them apart from the host's functions of the same names.
#define MODELC_PURE __attribute__((noinline, const)) inline
#define MODELC_INEXACT(name, floatUlps, doubleUlps)                                                \
  MODELC_PURE float name##f(float x) {                                                             \
    return sim::perturb<float>(__builtin_##name(x), floatUlps, x);                                 \
  }                                                                                                \
  MODELC_PURE double name(double x) {                                                              \
    return sim::perturb<double>(__builtin_##name##l(x), doubleUlps, x);                            \
  }
#define MODELC_INEXACT_BINARY(name, floatUlps, doubleUlps)                                         \
  MODELC_PURE float name##f(float x, float y) {                                                    \
    return sim::perturb<float>(__builtin_##name(x, y), floatUlps, x + 3.0 * y);                    \
  }                                                                                                \
  MODELC_PURE double name(double x, double y) {                                                    \
    return sim::perturb<double>(__builtin_##name##l(x, y), doubleUlps, x + 3.0 * y);               \
  }

// The largest errors, in float and in double, by the CUDA C++ Programming Guide's appendix
// "Mathematical Functions".
MODELC_INEXACT(exp, 2, 1)
MODELC_INEXACT(exp2, 2, 1)
MODELC_INEXACT(expm1, 1, 1)
MODELC_INEXACT(log, 1, 1)
MODELC_INEXACT(log2, 1, 1)
MODELC_INEXACT(log10, 2, 1)
MODELC_INEXACT(log1p, 1, 1)
MODELC_INEXACT(erf, 2, 2)
MODELC_INEXACT(erfc, 4, 5)
MODELC_INEXACT(sin, 2, 2)
MODELC_INEXACT(cos, 2, 2)
MODELC_INEXACT(tan, 4, 2)
MODELC_INEXACT(asin, 2, 2)
MODELC_INEXACT(acos, 2, 2)
MODELC_INEXACT(atan, 2, 2)
MODELC_INEXACT(sinh, 3, 2)
MODELC_INEXACT(cosh, 2, 1)
MODELC_INEXACT(tanh, 2, 1)
MODELC_INEXACT(asinh, 3, 3)
MODELC_INEXACT(acosh, 4, 3)
MODELC_INEXACT(atanh, 3, 2)
MODELC_INEXACT(cbrt, 1, 1)
MODELC_INEXACT_BINARY(pow, 4, 2)
MODELC_INEXACT_BINARY(atan2, 3, 2)
MODELC_INEXACT_BINARY(hypot, 3, 2)

inline float rsqrtf(float x) { return sim::perturb<float>(1 / __builtin_sqrt(x), 2, x); }
inline double rsqrt(double x) { return sim::perturb<double>(1 / __builtin_sqrtl(x), 1, x); }

#define MODELC_EXACT(name)                                                                         \
  extern "C" double name(double);                                                                  \
  extern "C" float name##f(float);
#define MODELC_EXACT_BINARY(name)                                                                  \
  extern "C" double name(double, double);                                                          \
  extern "C" float name##f(float, float);

MODELC_EXACT(sqrt)
MODELC_EXACT(fabs)
MODELC_EXACT(floor)
MODELC_EXACT(ceil)
MODELC_EXACT(trunc)
MODELC_EXACT(round)
MODELC_EXACT(rint)
MODELC_EXACT(nearbyint)
MODELC_EXACT_BINARY(fmod)
MODELC_EXACT_BINARY(remainder)
MODELC_EXACT_BINARY(fmin)
MODELC_EXACT_BINARY(fmax)
MODELC_EXACT_BINARY(copysign)

extern "C" double fma(double, double, double);
extern "C" float fmaf(float, float, float);
extern "C" int abs(int);
extern "C" long long llabs(long long);

template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

template <class A, class B> MODELC_INLINE auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> MODELC_INLINE auto max(A a, B b) { return a < b ? b : a; }

// NOLINTEND
