// The building blocks of scaled dot-product attention, in the form that fuses into one kernel: a
// product, a row softmax and another product. Tensors are [batch, head, position, feature].
#pragma once

#include "onnx/import/operators.h"

namespace modelc {

/// `width` features of [batch, position, feature], from the `first` on, divided among the heads.
Value splitHeads(OpContext &op, const Value &x, int64_t heads, const Expr &first,
                 const Expr &width);
Value splitHeads(OpContext &op, const Value &x, int64_t heads);
Value mergeHeads(OpContext &op, const Value &x);

/// The product of each query and key, times `scale` or else 1/sqrt(features). Neighbouring heads
/// of queries may share a head of keys. Half types give float32.
Value attentionScores(OpContext &op, const Value &queries, const Value &keys,
                      std::optional<double> scale);

/// Applies the node's `softcap`, if it has one.
Value softcapped(OpContext &op, const Value &scores);

/// The weighted sums of `values`. `weights` has the shape of the scores.
Value mixValues(OpContext &op, const Value &weights, const Value &values);

Operators attentionOperators();

} // namespace modelc
