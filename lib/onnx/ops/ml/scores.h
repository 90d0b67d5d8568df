// From a model's raw scores, [row, class], to its outputs. Where ONNX leaves that open, as it does
// for two classes, this follows ONNX Runtime, for which the converters write.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// In the order of TreeEnsemble's numbers for them.
enum class PostTransform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// From the attribute that names it.
PostTransform postTransformOf(const OpContext &op);

/// A single column takes only Probit. The user is told if another is ignored.
Value postTransformed(OpContext &op, const Value &scores, PostTransform transform);
void remarkOnIgnoredTransform(OpContext &op);

/// The score of `column` 0 or 1 if the model has only one, `score`, for the second class. That is a
/// probability, or else a margin. Of the transforms, only that of transformOfSplitScore() is then
/// applied.
Expr splitScore(const Expr &score, const Expr &column, bool isProbability, PostTransform transform);
PostTransform transformOfSplitScore(PostTransform transform);
/// Both steps, for scores [row, 1].
Value twoClassScores(OpContext &op, const Value &scores, bool isProbability,
                     PostTransform transform);

/// The first column in which each row has its largest score.
Value bestColumns(OpContext &op, const Value &scores);

/// Integers or strings. `integers` names the attribute that has the former.
Tensor classLabels(const OpContext &op, const std::string &integers);
Operand labelsAt(OpContext &op, const Tensor &labels, const Value &columns);

} // namespace modelc
