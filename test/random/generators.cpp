#include "random/generators.h"

#include <fmt/ranges.h>

namespace modelc::test {

Types floatTypes() {
  using enum DType;
  return {Float32, Float32, Float32, Float32, Float16, Float16, BFloat16, Float64};
}

Types integerTypes() {
  using enum DType;
  return {Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64};
}

Types allTypes() {
  Types types = numberTypes();
  for (auto type = std::to_underlying(DType::Bool); type < std::to_underlying(DType::Index); ++type)
    types.push_back(static_cast<DType>(type));
  return types;
}

const Generators &allGenerators() {
  static const Generators generators = concat(pointwiseGenerators(), movementGenerators(),
                                              reductionGenerators(), productGenerators());
  return generators;
}

Operand partnerOf(Draft &draft, const Operand &x, DType type, const Contents &contents) {
  Operands earlier = draft.values();
  std::erase_if(earlier, [&](const Operand &other) {
    return other.type != type || other.name == x.name || other.rank() > x.rank() ||
           !std::equal(other.shape.rbegin(), other.shape.rend(), x.shape.rbegin(),
                       [](const Expr &a, const Expr &b) { return a == b || a.is(1); });
  });
  if (!earlier.empty() && draft.oneIn(2))
    return draft.pick(earlier);
  Shape shape(x.shape.begin() + (draft.oneIn(3) ? draft.below(x.rank() + 1) : 0), x.shape.end());
  for (Expr &extent : shape)
    if (!extent.operands().empty() || extent.isMeasured() || draft.oneIn(3))
      extent = 1;
  return draft.fresh(type, shape, contents);
}

SlidingWindow randomWindow(Draft &draft, const Operand &image) {
  const size_t rank = image.rank() - 2;
  // Most windows are square, with a stride of 1 and a result of the image's size.
  const int64_t width = draft.pick({1, 2, 3, 3, 3, 5});
  Extents kernel(rank, width), strides(rank, draft.pick({1, 1, 2})), dilations(rank, 1);
  Extents pads(2 * rank, draft.oneIn(4) ? 0 : width / 2);
  for (size_t i = draft.oneIn(3) ? 0 : rank; i < rank; ++i) {
    kernel[i] = draft.pick({1, 2, 3, 4, 7});
    strides[i] = draft.between(1, 3);
    dilations[i] = draft.pick({1, 1, 2});
    pads[i] = draft.below(kernel[i]);
    pads[rank + i] = draft.below(kernel[i]);
  }
  return {kernel, fmt::format("kernel_shape={},strides={},dilations={},pads={}", kernel, strides,
                              dilations, pads)};
}

} // namespace modelc::test
