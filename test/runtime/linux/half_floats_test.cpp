#include "runtime/linux/half_floats.h"

#include <catch2/catch_test_macros.hpp>

#include <cmath>

using namespace modelc::runtime;

namespace {

/// By the definition of the format, taking the bits of infinity for one more number.
template <int FractionBits> double valueOf(int bits) {
  const int bias = (1 << (14 - FractionBits)) - 1;
  const int exponent = bits >> FractionBits;
  const int significand = bits % (1 << FractionBits) + (exponent > 0 ? 1 << FractionBits : 0);
  return std::ldexp(significand, max(exponent, 1) - bias - FractionBits);
}

template <int FractionBits> void checkNarrowing(int infinity) {
  const auto narrow = narrowFloat<FractionBits>;
  int wrong = 0;
  for (int bits = 0; bits < infinity; ++bits) {
    const double value = valueOf<FractionBits>(bits);
    const double tie = (value + valueOf<FractionBits>(bits + 1)) / 2;
    wrong += narrow(value) != bits || narrow(-value) != (bits | 0x8000) ||
             narrow(tie) != bits + bits % 2 || narrow(std::nextafter(tie, 0.0)) != bits ||
             narrow(std::nextafter(tie, HUGE_VAL)) != bits + 1;
  }
  CHECK(wrong == 0);
  CHECK(narrow(1e-300) == 0);
  CHECK(narrow(1e300) == infinity);
  CHECK(narrow(HUGE_VAL) == infinity);
  CHECK((narrow(NAN) & 0x7fff) > infinity);
}

} // namespace

TEST_CASE("narrowing rounds to nearest, ties to even, around every 16-bit float") {
  checkNarrowing<float16FractionBits>(0x7c00);
  checkNarrowing<bfloat16FractionBits>(0x7f80);
}

TEST_CASE("widening is exact") {
  int wrong = 0;
  for (int bits = 0; bits < 0x7c00; ++bits)
    wrong += widenFloat16(bits) != valueOf<float16FractionBits>(bits);
  CHECK(wrong == 0);
  CHECK(widenFloat16(0xfc00) == -INFINITY);
  CHECK(std::isnan(widenFloat16(0x7e00)));
}
