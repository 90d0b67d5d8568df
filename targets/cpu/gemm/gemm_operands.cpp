#include "cpu/gemm/gemm_operands.h"

#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <ranges>

namespace modelc::cpu {
namespace {

constexpr DotInstruction fma{"fma", DType::Float32, DType::Float32, DType::Float32};

DotInstruction instructionFor(const Gemm &gemm, const Machine &machine) {
  if (!gemm.isInteger())
    return fma;
  return *machine.dotFor(analyzeOperand(gemm.lhs).range().value(),
                         analyzeOperand(gemm.rhs).range().value());
}

/// Makes the last K axis a multiple of `groupSize`. The left operand is zero where it is
/// lengthened, so the right one may repeat itself there.
void padLastKAxis(Gemm &gemm, int groupSize) {
  const Expr last = gemm.reduced.back();
  if (provablyDivisible(last.extent(), groupSize))
    return;
  const Expr padded = gemm.reduced.back() = axis("padded", roundUp(last.extent(), groupSize));
  gemm.lhs = guarded(padded < last.extent(), substitute(gemm.lhs, {last}, {padded}), 0);
  gemm.rhs = substitute(gemm.rhs, {last}, {min(padded, last.extent() - 1)});
}

/// Copies just the part of the padded image that the windows cover. Returns the left operand as a
/// load from the copy. `channel` is the last K axis, which may have been lengthened.
Expr padImage(const Product &conv, const Expr &channel, DType type, OperandPacker &packer) {
  const ConvAxes roles = conv.convAxes();
  const Indices pixels = indicesAlong(roles.pixels), taps = indicesAlong(roles.taps);
  Shape shape{roles.sample.extent()};
  Indices start{0}, read = indicesAlong({roles.sample});
  for (size_t i = 0; i < pixels.size(); ++i) {
    const auto &[stride, dilation, padBefore] = conv.im2col->windows[i];
    shape.push_back(max(
        (roles.pixels[i].extent() - 1) * stride + (roles.taps[i].extent() - 1) * dilation + 1, 0));
    start.push_back(padBefore);
    read.push_back(pixels[i] * stride + taps[i] * dilation);
  }
  shape = concat(shape, extentsOf({roles.group, channel}));
  read = concat(read, indicesAlong({roles.group, channel}));

  Map image = channelsLastImage(conv);
  image.value = cast(type, image.value);
  return packer.temporary(padded(image, shape, concat(start, {0, 0})), "padded")
      .at(flatten(read, shape));
}

/// Integer products pass through a register, and a weight that is widened on the way needs two more
/// for each of its first two parameters.
int spareRegisters(const Gemm &gemm) {
  const int forProducts = gemm.isInteger() ? 1 : 0;
  if (gemm.constantPartOfRhs().value_or(gemm.rhs) == gemm.rhs)
    return forProducts;
  const ProductOperand weights = analyzeOperand(gemm.rhs);
  const size_t parameters = weights.zeroPoints.size() + weights.scales.size() +
                            (weights.blockSize(gemm.reduced.back()) ? 1 : 0);
  return forProducts + (2 * std::min<int>(parameters, 2));
}

/// An element of the panels: quantized and half weights as they are, and anything else ready to
/// multiply.
Expr panelElement(const Gemm &gemm, const DotInstruction &instruction) {
  const Expr part = gemm.constantPartOfRhs().value_or(gemm.rhs);
  if (gemm.hasPlainWeights() && part.op() == Op::Cast && isHalf(part.operand(0).dtype()))
    return part.operand(0);
  return part == gemm.rhs ? cast(instruction.rhs, part) : part;
}

} // namespace

Value narrowedWithoutLoss(const Value &constant) {
  if (constant.dtype() != DType::Float32)
    return constant;
  const Tensor &wide = *constant.constant();
  const std::span halves(reinterpret_cast<const uint16_t *>(wide.bytes().data()), 2 * wide.size());
  if (std::ranges::any_of(halves | std::views::stride(2), std::identity()))
    return constant;
  Tensor narrow(DType::BFloat16, wide.extents());
  std::ranges::copy(halves | std::views::drop(1) | std::views::stride(2),
                    reinterpret_cast<uint16_t *>(narrow.mutableBytes().data()));
  return {constant.name(), narrow};
}

bool isPlain(const Expr &e, const Exprs &reduced) {
  if (e.op() != Op::Load || !predicateOf(e).is(1) || offsetOf(e).readsMemory())
    return false;
  return std::ranges::all_of(reduced, [&](const Expr &axis) {
    const std::optional<Expr> stride = strideOf(offsetOf(e), axis);
    return stride && !dependsOnAny(*stride, reduced);
  });
}

Expr copyRows(const Gemm &gemm, DType type, OperandPacker &packer) {
  Exprs axes = concat(gemm.batches, gemm.rows);
  std::erase_if(axes, [&](const Expr &axis) { return !dependsOn(gemm.lhs, axis); });
  axes = concat(axes, gemm.reduced);
  return packer.temporary({axes, cast(type, gemm.lhs)}, "lhs").at(offsetAlong(axes));
}

PlainGemm::PlainGemm(const Product &product, const Machine &machine, OperandPacker &packer)
    : gemm(asGemm(product).value()), instruction(instructionFor(gemm, machine)) {
  if (isPlain(gemm.lhs, gemm.reduced))
    return;
  if (instruction.groupSize > 1)
    padLastKAxis(gemm, instruction.groupSize);
  gemm.lhs = product.im2col && !gemm.isSwapped
                 ? padImage(product, gemm.reduced.back(), instruction.lhs, packer)
                 : copyRows(gemm, instruction.lhs, packer);
}

Expr PlainGemm::isOneRow() const {
  const Expr guard = equal(gemm.rowCount(), 1);
  return guard.isConstant() ? false : guard;
}

Candidates<Tile> PlainGemm::tiles(VectorUnit unit) const {
  unit.registers -= spareRegisters(gemm);
  return tilesFor(gemm.rowCount(), gemm.columnCount(), unit);
}

Expr PlainGemm::panelBytes(const Tile &tile) const {
  // Weights come from main memory, whichever batch they belong to.
  return (gemm.constantPartOfRhs() ? gemm.batchCount() : 1) * gemm.depth() *
         roundUp(gemm.columnCount(), tile.width()) *
         byteSize(panelElement(gemm, instruction).dtype());
}

Panels PlainGemm::packRhs(const Tile &tile, OperandPacker &packer, int64_t cachedBytes) const {
  const int groupSize = instruction.groupSize;
  const Expr panel = axis("panel", ceilDiv(gemm.columnCount(), tile.width()));
  const Expr within = axis("within", tile.width() * groupSize);
  const Expr column = panel * tile.width() + within / groupSize;
  Expr element = guarded(column < gemm.columnCount(),
                         valueAt(panelElement(gemm, instruction), {gemm.column}, {column}), 0);
  Exprs kAxes = gemm.reduced;
  if (groupSize > 1) {
    const Expr &last = gemm.reduced.back();
    kAxes.back() = axis("group", last.extent() / groupSize);
    element = valueAt(element, {last}, {kAxes.back() * groupSize + within % groupSize});
  }
  const Map map{concat(gemm.batches, {panel}, kAxes, {within}), element};
  const std::optional<Expr> part = gemm.constantPartOfRhs();
  if (!part)
    return {packer.temporary(map, "rhs"), gemm.rhs};
  const Value weights = packer.constant(map, "weights");
  return {provably(weights.bytes() > cachedBytes) ? narrowedWithoutLoss(weights) : weights, *part};
}

} // namespace modelc::cpu
