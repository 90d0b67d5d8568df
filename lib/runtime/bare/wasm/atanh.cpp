// The one function of libm that kernels call and compiler-builtins does not export.

extern "C" {

double log1p(double x);

/// On |x|, so that the quotient is positive and nothing cancels.
double atanh(double x) {
  const double magnitude = __builtin_fabs(x);
  return __builtin_copysign(0.5 * log1p(2 * magnitude / (1 - magnitude)), x);
}

float atanhf(float x) { return static_cast<float>(atanh(static_cast<double>(x))); }

} // extern "C"
