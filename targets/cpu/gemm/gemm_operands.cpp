#include "cpu/gemm/gemm_operands.h"

#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "schedule/zero_points.h"

#include <algorithm>
#include <ranges>

namespace modelc::cpu {
namespace {

constexpr DotInstruction fma{"fma", DType::Float32, DType::Float32, DType::Float32};

/// A group of a shared panel is one float, two bfloat16 or four bytes.
constexpr int sharedGroupBytes = 4;

/// The epilogue of a tile that fills the registers hardly overlaps with the next tile's sums. That
/// costs as much as this many positions of the K axis, as measured on Zen 3.
constexpr double depthLostToEpilogue = 9;
/// Elements this far apart fall into few sets of the first-level cache.
constexpr int64_t conflictingBytes = 1024;
/// With fewer columns, a copy would read such elements about as often as the tiles do.
constexpr int64_t fewestColumnsToCopy = 64;
/// With more channels than an image has colours, padding each pixel's wastes little.
constexpr int64_t mostColours = 7;

int sharedGroupSize(const DotInstruction &instruction) {
  return sharedGroupBytes /
         (isInteger(instruction.sum) ? 1 : byteSize(storedType(instruction.precision)));
}

bool hasSharedPanels(const Gemm &gemm, const Machine &machine) {
  return machine.sharesWeights && gemm.constantPartOfRhs();
}

/// An instruction for bytes, if the zero points can be taken out. Best is one that reads the left
/// operand as it is stored.
DotInstruction integerInstructionFor(const Gemm &gemm, const Machine &machine) {
  const DType stored = analyzeOperand(gemm.lhs).stored.dtype();
  const DotInstruction *best = nullptr;
  for (const DotInstruction &dot : machine.dots)
    if (byteSize(dot.lhs) == 1 && dot.rhs == DType::Int8 && dot.sum == DType::Int32 &&
        (!best || (dot.lhs == stored && best->lhs != stored)) &&
        canFoldZeroPoints(gemm, dot.lhs, dot.rhs))
      best = &dot;
  constexpr Interval centered{-largestCenteredByte, largestCenteredByte};
  return best ? *best : *machine.dotFor(centered, centered);
}

bool suitsInPlace(const Expr &lhs, const Gemm &gemm, int groupSize) {
  const Expr &last = gemm.reduced.back();
  if (!isPlain(lhs, gemm.reduced) || !provablyDivisible(last.extent(), groupSize))
    return false;
  const Expr stride = strideOf(offsetOf(lhs), last).value();
  const bool conflicts = stride.isConstant() && !stride.is(0) &&
                         provablyDivisible(stride * byteSize(lhs.dtype()), conflictingBytes) &&
                         provably(gemm.columnCount() >= fewestColumnsToCopy);
  return groupSize == 1 ? !conflicts : stride.is(1);
}

/// Makes the last K axis a multiple of `groupSize`. The left operand is zero where it is
/// lengthened, so integers on the right may repeat themselves there.
void padLastKAxis(Gemm &gemm, int groupSize) {
  const Expr last = gemm.reduced.back();
  if (provablyDivisible(last.extent(), groupSize))
    return;
  const Expr padded = gemm.reduced.back() = axis("padded", roundUp(last.extent(), groupSize));
  const auto withZeros = [&](const Expr &operand) {
    return guarded(padded < last.extent(), substitute(operand, {last}, {padded}), 0);
  };
  gemm.lhs = withZeros(gemm.lhs);
  gemm.rhs = gemm.isInteger() ? substitute(gemm.rhs, {last}, {min(padded, last.extent() - 1)})
                              : withZeros(gemm.rhs);
}

/// Returns the left operand as a load from a padded copy of the image. `channel` is the last K
/// axis, which may have been lengthened.
Expr copyImage(const Product &conv, const Expr &channel, DType type, OperandPacker &packer,
               int64_t extraPixels = 0) {
  const ConvAxes roles = conv.convAxes();
  const Indices pixels = indicesAlong(roles.pixels), taps = indicesAlong(roles.taps);
  Indices read = indicesAlong({roles.sample});
  for (const auto &[pixel, tap, window] : std::views::zip(pixels, taps, conv.im2col->windows))
    read.push_back(pixel * window.stride + tap * window.dilation);
  Map image = paddedImage(conv, extraPixels);
  if (isInteger(type))
    image.value = uncentered(image.value, type).value().number;
  image.value = narrowedTo(type, image.value);
  const Value copy = packer.temporary(paddedAtEnd(image, channel.extent()), "padded");
  return copy.at(flatten(concat(read, indicesAlong({roles.group, channel})), copy.shape()));
}

/// Whether padding each pixel's few channels to whole groups would waste more than padding each
/// line of the window does.
bool gainsFromLines(const Product &conv, const Gemm &gemm, int groupSize) {
  if (!conv.im2col || gemm.isSwapped || !gemm.hasByteWeights() || !gemm.batches.empty())
    return false;
  const ConvAxes roles = conv.convAxes();
  const Expr width = roles.taps.back().extent(), channels = roles.channel.extent();
  return conv.im2col->windows.back().dilation == 1 && roles.group.extent().is(1) &&
         provably(channels <= mostColours) &&
         provably(roundUp(width * channels, groupSize) < width * roundUp(channels, groupSize));
}

/// Makes one K axis of the window's width and the channels. Its last group reads on into the next
/// pixel, with weights of zero.
void sumAlongLines(Gemm &gemm, const Product &conv, int groupSize, DType type,
                   OperandPacker &packer) {
  const Exprs folded(gemm.reduced.end() - 2, gemm.reduced.end());
  const Expr line = axis("line", roundUp(pointCount(folded), groupSize));
  gemm.reduced.pop_back();
  gemm.reduced.back() = line;

  // Even pixels of one channel then leave room for that.
  const Expr image = copyImage(conv, folded[1], type, packer, groupSize - 1);
  gemm.lhs = image.source().at(substitute(offsetOf(image), folded, {0, 0}) + line);
  const Exprs axes = concat(gemm.reduced, {gemm.column});
  const Expr weight =
      substitute(*gemm.constantPartOfRhs(), folded, unflatten(line, extentsOf(folded)));
  const Tensor weights = evaluate(Map{axes, guarded(line < pointCount(folded), weight, 0)});
  gemm.rhs = cast(DType::Int32, Value("weights", weights).at(offsetAlong(axes)));
}

/// A product that is added afterwards passes through a register. A weight that is widened on the
/// way needs two more for each of its first two parameters.
int spareRegisters(const Gemm &gemm, const DotInstruction &instruction, VectorUnit unit) {
  const int forProducts = instruction.lhs == DType::Int16 && !unit.isVirtual ? 1 : 0;
  if (gemm.constantPartOfRhs().value_or(gemm.rhs) == gemm.rhs)
    return forProducts;
  const ProductOperand weights = analyzeOperand(gemm.rhs);
  const size_t parameters = weights.zeroPoints.size() + weights.scales.size() +
                            (weights.blockSize(gemm.reduced.back()) ? 1 : 0);
  return forProducts + (2 * std::min<int>(parameters, 2));
}

} // namespace

Expr KLoops::lhsOffset(const Indices &at) const {
  Expr offset = 0;
  for (size_t i = 0; i < at.size(); ++i)
    offset = offset + at[i] * strides[i];
  return offset;
}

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
  const Exprs axes = concat(axesUsed(gemm.lhs, concat(gemm.batches, gemm.rows)), gemm.reduced);
  return packer.temporary({axes, narrowedTo(type, gemm.lhs)}, "lhs").at(offsetAlong(axes));
}

DotInstruction instructionFor(const Product &product, const Machine &machine) {
  const Gemm gemm = asGemm(product).value();
  if (gemm.isInteger())
    return integerInstructionFor(gemm, machine);
  for (const DotInstruction &dot : machine.dots)
    if (isFloat(dot.sum) && dot.precision == product.precision &&
        (!hasSharedPanels(gemm, machine) || dot.groupSize <= sharedGroupSize(dot)))
      return dot;
  return fma;
}

PlainGemm::PlainGemm(const Product &product, const DotInstruction &instruction,
                     const Machine &machine, OperandPacker &packer)
    : gemm(asGemm(product).value()), instruction(instruction),
      sharesPanels(hasSharedPanels(gemm, machine)),
      groupSize(sharesPanels ? sharedGroupSize(instruction) : instruction.groupSize) {
  // Weights are int8 even if they are widened later, which then needs no subtraction.
  const DType rhsType = gemm.constantPartOfRhs() ? DType::Int8 : instruction.rhs;
  if (gemm.isInteger() && canFoldZeroPoints(gemm, instruction.lhs, rhsType))
    gemm = foldZeroPoints(gemm, instruction.lhs, rhsType, packer);
  if (gemm.reduced.empty())
    gemm.reduced = {axis("k", 1)};

  if (const Expr lhs = narrowedTo(instruction.lhs, gemm.lhs); suitsInPlace(lhs, gemm, groupSize)) {
    gemm.lhs = lhs;
    return;
  }
  if (gainsFromLines(product, gemm, groupSize)) {
    sumAlongLines(gemm, product, groupSize, instruction.lhs, packer);
    return;
  }
  padLastKAxis(gemm, groupSize);
  gemm.lhs = product.im2col && !gemm.isSwapped
                 ? copyImage(product, gemm.reduced.back(), instruction.lhs, packer)
                 : copyRows(gemm, instruction.lhs, packer);
}

Expr PlainGemm::isOneRow() const {
  const Expr guard = equal(gemm.rowCount(), 1);
  return guard.isConstant() ? false : guard;
}

KLoops PlainGemm::kLoops() const {
  KLoops loops;
  auto &[extents, strides] = loops;
  for (const Expr &axis : gemm.reduced) {
    if (axis.extent().is(1))
      continue;
    const Expr stride = strideOf(offsetOf(gemm.lhs), axis).value();
    if (!strides.empty() && strides.back() == stride * axis.extent()) {
      extents.back() = extents.back() * axis.extent();
      strides.back() = stride;
    } else {
      extents.push_back(axis.extent());
      strides.push_back(stride);
    }
  }
  if (extents.empty())
    return {{1}, {0}};
  extents.back() = extents.back() / groupSize;
  strides.back() = strides.back() * groupSize;
  return loops;
}

Candidates<Tile> PlainGemm::tiles(VectorUnit unit) const {
  if (unit.isScalar())
    return preferring(scalarTile(gemm.rowCount(), gemm.columnCount(), gemm.isInteger()), {});
  unit.registers -= spareRegisters(gemm, instruction, unit);
  Candidates<Tile> tiles =
      tilesFor(gemm.rowCount(), gemm.columnCount(), unit, piecesPerVector(), instruction.rows);
  if (groupSize > 1)
    return tiles;
  const double depth = std::max<int64_t>(typicalValue(gemm.depth()), 1);
  for (auto &[tile, cycles] : tiles)
    cycles *= 1 + (depthLostToEpilogue / depth * tile.rows * tile.vectors / unit.registers);
  return tiles;
}

int PlainGemm::panelWidth(const Tile &tile) const {
  return sharesPanels ? sharedPanelWidth : tile.width();
}

/// Quantized and half weights as they are, and anything else ready to multiply.
Expr PlainGemm::panelElement() const {
  const std::optional<Expr> part = gemm.constantPartOfRhs();
  if (part && part != gemm.rhs)
    return *part;
  if (part && instruction.precision != Precision::Fp32)
    return narrowedTo(storedType(instruction.precision), gemm.rhs);
  if (part && gemm.rhs.op() == Op::Cast && isHalf(gemm.rhs.operand(0).dtype()))
    return gemm.rhs.operand(0);
  return narrowedTo(instruction.rhs, gemm.rhs);
}

Expr PlainGemm::panelBytes(const Tile &tile) const {
  // Weights come from main memory, whichever batch they belong to.
  return (gemm.constantPartOfRhs() ? gemm.batchCount() : 1) * gemm.depth() *
         roundUp(gemm.columnCount(), panelWidth(tile)) * byteSize(panelElement().dtype());
}

Panels PlainGemm::packRhs(const Tile &tile, OperandPacker &packer, int64_t cachedBytes) const {
  const int width = panelWidth(tile);
  const Expr &last = gemm.reduced.back();
  const Expr panel = axis("panel", ceilDiv(gemm.columnCount(), width));
  const Expr group = axis("group", last.extent() / groupSize);
  const Exprs outer =
      concat(gemm.batches, {panel}, Exprs(gemm.reduced.begin(), gemm.reduced.end() - 1), {group});
  const auto elementAt = [&](const Expr &within, const Expr &neighbour) {
    const Expr column = panel * width + within;
    return valueAt(panelElement(), {gemm.column, last}, {column, group * groupSize + neighbour},
                   column < gemm.columnCount());
  };
  const std::optional<Expr> part = gemm.constantPartOfRhs();
  if (!part) {
    // One axis, for vectors to run along.
    const Expr place = axis("place", width * groupSize);
    const Map map{concat(outer, {place}), elementAt(place / groupSize, place % groupSize)};
    return {packer.temporary(map, "rhs"), gemm.rhs, width};
  }
  const Exprs inner{axis("within", width), axis("neighbour", groupSize)};
  const Value weights =
      packer.constant({concat(outer, inner), elementAt(inner[0], inner[1])}, "weights");
  return {provably(weights.bytes() > cachedBytes) ? narrowedWithoutLoss(weights) : weights, *part,
          width};
}

Expr PlainGemm::offsetIn(const Panels &panels, const Indices &batch, const Expr &k,
                         const Expr &column) const {
  const Expr count = ceilDiv(gemm.columnCount(), panels.width);
  const Expr panel = flatten(batch, extentsOf(gemm.batches)) * count + column / panels.width;
  const Expr start =
      panels.holdsOnlyCurrent ? 0 : panel * (gemm.depth() * panels.width + panels.gap);
  return start + (k / groupSize * panels.width + column % panels.width) * groupSize + k % groupSize;
}

} // namespace modelc::cpu
