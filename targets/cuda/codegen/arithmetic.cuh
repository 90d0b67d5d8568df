// Operations whose meaning in modelc is not C's. None of them traps.

/// These two return NaN if either operand is NaN.
template <class T> __device__ inline T minimum(T a, T b) { return b < a || b != b ? b : a; }
template <class T> __device__ inline T maximum(T a, T b) { return b > a || b != b ? b : a; }
#if __CUDA_ARCH__ >= 800
template <> __device__ inline float maximum(float a, float b) {
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}
#endif

/// A product that is never contracted into an FMA.
#ifdef __CUDACC__
__device__ inline float roundedProduct(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double roundedProduct(double a, double b) { return __dmul_rn(a, b); }
#else
template <class T> T roundedProduct(T a, T b) {
  const volatile T product = a * b;
  return product;
}
#endif

/// A number with twice the digits of T, as a sum of two.
template <class T> struct DoubleWord {
  T high, low;

  __device__ DoubleWord operator*(DoubleWord other) const {
    const T product = roundedProduct(high, other.high);
    const T rest = T(fma(high, other.high, -product)) + (high * other.low + low * other.high);
    const T sum = product + rest;
    return {sum, rest - (sum - product)};
  }
};

__device__ inline float roughPower(float base, float exponent) { return powf(base, exponent); }
__device__ inline double roughPower(double base, double exponent) { return pow(base, exponent); }

/// Like the host's pow, this is exact whenever T can hold the result. CUDA's is not: its 3¹ is just
/// below 3, which a Cast or Floor turns into 2. Such a result is a whole power of the base or of an
/// exact square root, fourth root, ... of it.
template <class T> __device__ inline T power(T base, T exponent) {
  constexpr int mostFactors = 1074; // Of the least double, 2^-1074.
  T root = base, factors = fabs(exponent);
  while (factors <= mostFactors && factors != int(factors)) {
    const T next = sqrt(root);
    if (next == root || fma(next, next, -root) != 0)
      return roughPower(base, exponent);
    root = next;
    factors *= 2;
  }
  if (!(factors <= mostFactors))
    return roughPower(base, exponent);

  DoubleWord<T> product{1, 0}, square{root, 0};
  for (int count = int(factors); count > 0; count /= 2, square = square * square)
    if (count % 2 == 1)
      product = product * square;
  const T result = exponent < 0 ? 1 / product.high : product.high;
  return result != 0 && isfinite(result) ? result : roughPower(base, exponent);
}

/// For a positive divisor.
template <class T> __device__ inline T floorDivide(T a, T b) { return (a / b) - (a % b < 0); }
template <class T> __device__ inline T floorModulo(T a, T b) { return a - (floorDivide(a, b) * b); }

template <class T> __device__ inline bool isMinusOne(T x) { return T(-1) < T(0) && x == T(-1); }
template <class T> __device__ inline T divide(T a, T b) {
  return b == 0 ? T(0) : isMinusOne(b) ? T(0ULL - a) : T(a / b);
}
template <class T> __device__ inline T modulo(T a, T b) {
  return b == 0 || isMinusOne(b) ? T(0) : T(a % b);
}

/// Conversions that saturate, and turn NaN into 0.
template <class T> __device__ inline long long toSigned(T x) {
  constexpr long long largest = 0x7fffffffffffffff;
  return x != x ? 0 : x >= T(0x1p63) ? largest : x <= T(-0x1p63) ? ~largest : (long long)x;
}
template <class T> __device__ inline unsigned long long toUnsigned(T x) {
  return x >= T(0x1p64) ? ~0ULL : x > T(0) ? (unsigned long long)x : 0;
}

/// An index that is out of range becomes 0, and leaves `code` for the host to find.
__device__ inline long long checkIndex(bool active, long long index, long long extent,
                                       const Global<int> &status, long long code) {
  if (index >= 0 && index < extent)
    return index;
  if (active)
    status.store(0, (int)code);
  return 0;
}
