// Sees an Attention as a schedule for long caches needs it: which queries share their keys and
// values, and which keys each query can see.
#pragma once

#include "fusion/softmax.h"

namespace modelc {

/// The keys that a row of attention may give weight to. Both ends lie within the keys, but the
/// range may be empty or reversed.
struct KeyRange {
  Expr first;
  Expr end;
};

/// The range outside which a score is -inf, as that of a causal mask or a window. `sum` stands for
/// the product of the query and the key.
KeyRange visibleKeys(const Expr &score, const Expr &key, const Expr &sum);

/// For each point of `heads` and `rows`: the softmax over `key` of `score`, times the values.
struct GroupedAttention {
  /// The axes that the keys or the values vary along, such as the batch and the key/value head.
  Exprs heads;
  /// Those that they do not: the heads of one group, and last the queries' positions. No axis here
  /// or above has an extent of 1.
  Exprs rows;
  Expr key;
  Expr feature; ///< Of the queries and keys.
  Expr column;  ///< Of the values and the result.

  Expr query;
  Expr keyElement;
  Expr valueElement;

  /// Stands for the product of a query and a key in `score`, and for the result in the epilogue.
  Expr sum;
  Expr score;
  /// A row gives no weight to the keys outside [firstKey, endKey), whatever `score` says. These lie
  /// within the keys, but the range may be empty or reversed.
  Expr firstKey;
  Expr endKey;
  Softmax::Zeroed zeroed = Softmax::Zeroed::None;
  Stores epilogue;

  Exprs outerAxes() const { return concat(heads, rows); }
  /// An axis of one point, or of none if there are no rows. It gates work that all rows share,
  /// whose operands are then not computed either.
  Expr anyRow() const;
  /// The largest parts of `score` that do not depend on the sum, but on the key: masks and biases.
  Exprs masks() const;
  /// The condition under which the data of a mask takes all weight from a key, provided that the
  /// row has another for which it does not hold. False if no such mask is shared by several heads.
  Expr isMaskedByData() const;
  /// The result, given a row's largest score, the total of its weights and its weighted values.
  Expr normalized(const Expr &weighted, const Expr &peak, const Expr &total) const;
};

/// exp(score - peak), but 0 and not NaN where both are -inf: another part of the row may have more.
Expr weightOf(const Expr &score, const Expr &peak);

/// Nothing unless it takes a true softmax, and its heads have a static size.
std::optional<GroupedAttention> asGroupedAttention(const Attention &attention);

} // namespace modelc
