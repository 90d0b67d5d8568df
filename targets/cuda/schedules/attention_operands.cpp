#include "cuda/schedules/attention_operands.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

namespace modelc::cuda {
namespace {

/// A lane takes keys in pairs, so a mask of odd or unknown length is padded, once for all layers.
Expr withEvenMasks(const Expr &score, const Gemm &scores, OperandPacker &packer) {
  if (provablyDivisible(scores.columnCount(), 2))
    return score;
  Substitution padded;
  for (const Expr &load : collect({score}, Op::Load))
    if (dependsOn(load, scores.column))
      padded[load] = packed({scores.batches, scores.rows, {scores.column}, load}, "mask", packer)
                         .inPlaceOf({scores.column});
  return substitute(score, padded);
}

} // namespace

AttentionOperands::AttentionOperands(const Attention &attention, const DotInstruction &mma,
                                     OperandPacker &packer)
    : scores(asGemm(attention.scores).value()), output(asGemm(attention.output).value()),
      queries(forTensorCores(Matrix::lhsOf(scores), mma.lhs, mma.precision, packer)),
      keys(forTensorCores(Matrix::rhsOf(scores), mma.rhs, mma.precision, packer)),
      values(forTensorCores(Matrix::rhsOf(output), mma.rhs, mma.precision, packer)) {
  const Softmax softmax = asSoftmax(attention.softmax).value();
  zeroed = softmax.zeroed;
  // The peak and the difference from it must see the same score.
  score = withEvenMasks(fence(scoreInTermsOf(scores, attention.softmax, softmax.score)), scores,
                        packer);
}

} // namespace modelc::cuda
