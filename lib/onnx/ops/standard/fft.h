// The fast Fourier transform (FFT) of any length, built from primitives.
#pragma once

#include "ir/expr/rewrite.h"
#include "ir/graph/builder.h"

namespace modelc {

/// Both parts are float64.
struct Complex {
  Expr re, im;

  Complex conjugate() const { return {re, -im}; }
  /// It may load out of bounds where the condition is false.
  Complex zeroUnless(const Expr &condition) const {
    return {guarded(condition, re, 0.0), guarded(condition, im, 0.0)};
  }
  /// A real number stays real, so that its imaginary part needs no memory.
  Complex operator*(const Expr &scale) const { return {re * scale, im == 0.0 ? im : im * scale}; }
  Complex operator*(const Complex &b) const {
    return {re * b.re - im * b.im, re * b.im + im * b.re};
  }
};

/// Several sequences of one length, which may be read in any order.
using Signals = std::function<Complex(const Expr &position, const Expr &signal)>;

/// Builds the forward transform of `count` signals. `length` must be positive.
Signals fourierTransform(Builder &builder, const Signals &signals, const Expr &length,
                         const Expr &count);

} // namespace modelc
