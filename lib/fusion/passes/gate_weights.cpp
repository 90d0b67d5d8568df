#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/passes/replace_kernels.h"
#include "fusion/uses.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"

#include <algorithm>

namespace modelc {
namespace {

/// Scaled weights must be packed in each run, which costs more for each than scaling a pixel does.
constexpr int64_t fewestPixelsPerFilter = 2;

/// A kernel that only stores the product of two loads, in order.
const Loops *asGating(const FusedKernel &kernel) {
  const auto *loops = kernel.as<Loops>();
  if (!loops || !loops->fillsOneTensor())
    return nullptr;
  const Expr &value = loops->stores[0].value;
  const bool isGating = value.op() == Op::Mul && value.dtype() == DType::Float32 &&
                        value.operand(0).op() == Op::Load && value.operand(1).op() == Op::Load;
  return isGating && !value.checksIndices() ? loops : nullptr;
}

bool hasFewWeights(const Product &conv) {
  const std::optional<Gemm> gemm = conv.im2col ? asGemm(conv) : std::nullopt;
  if (!gemm || gemm->isSwapped || !gemm->hasPlainWeights())
    return false;
  const ConvAxes roles = conv.convAxes();
  return pointCount(roles.taps).is(1) && roles.group.extent().is(1) &&
         typicalValue(pointCount(roles.pixels), assumed::imageSide) >=
             fewestPixelsPerFilter * typicalValue(roles.filter.extent());
}

/// The convolution with the gate on its weights, if that is the same for all pixels.
std::optional<Product> withGatedWeights(Product conv, const Loops &gating) {
  const Store &store = gating.stores[0];
  const auto factorAt = [&](int side, const Expr &load) {
    return valueAt(store.value.operand(side), gating.axes,
                   unflatten(offsetOf(load), extentsOf(gating.axes)));
  };
  Expr &image = conv.im2col->image.value;
  if (conv.lhs.op() != Op::Load || conv.lhs != store.buffer.at(offsetOf(conv.lhs)) ||
      image.op() != Op::Load)
    return std::nullopt;
  for (const int side : {0, 1}) {
    const Expr gate = factorAt(side, conv.lhs);
    if (dependsOnAny(gate, conv.convAxes().pixels))
      continue;
    conv.rhs = conv.rhs * gate;
    conv.lhs = factorAt(1 - side, conv.lhs);
    image = predicated(predicateOf(image), factorAt(1 - side, image));
    if (!std::ranges::contains(loadedValues(conv.expressions()), store.buffer))
      return conv;
    break;
  }
  return std::nullopt;
}

} // namespace

/// Folds the end of a squeeze-and-excite block into the 1×1 convolution that follows: the gates of
/// the channels scale its weights, instead of an image that is much larger.
bool gateWeights(FusedProgram &program, const PassTarget &) {
  const Uses uses(program);
  return mergeNeighbours(program, [&](const FusedKernel &first, FusedKernel &second) {
    const Loops *gating = asGating(first);
    const Product *conv = second.as<Product>();
    if (!gating || !conv || !hasFewWeights(*conv) || !uses.isPrivate(gating->stores[0].buffer))
      return false;
    const std::optional<Product> gated = withGatedWeights(*conv, *gating);
    if (gated)
      second.work = *gated;
    return gated.has_value();
  });
}

} // namespace modelc
