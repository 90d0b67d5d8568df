// Rotary position embedding, as an operator of its own and inside GroupQueryAttention.
#pragma once

#include "ir/expr/value.h"

namespace modelc::microsoft {

/// Turns pairs of features, from the first on, by angles that depend on a token's position.
struct Rotation {
  /// [position, pair].
  Value cosines;
  Value sines;
  /// Whether a pair is two neighbours, and not one feature from each half.
  bool isInterleaved = false;

  /// The element `at` of `x`, [batch, head, token, feature], for a token at this position.
  Expr apply(const Value &x, const Indices &at, const Expr &position) const;
};

} // namespace modelc::microsoft
