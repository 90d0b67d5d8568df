#include "cpu/blocks/block_weights.h"

#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/tiles.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/shape.h"
#include "support/arithmetic.h"

namespace modelc::cpu {
namespace {

/// The numbers of 2 bits in a word, and the least that ONNX Runtime's files have.
constexpr int64_t smallestBlock = 16;
/// For weights whose scale does not vary along the K axis.
constexpr int64_t usualBlock = 32;
/// Of a panel that CPU levels share: a cache line of words, and so AVX-512's one vector.
constexpr int sharedWidth = 16;

} // namespace

std::optional<Dequantized> asDequantized(const Expr &element, const Expr &k) {
  const ProductOperand parts = analyzeOperand(element);
  if (!parts.isQuantized || parts.isPadded || !isInteger(parts.stored.dtype()) ||
      parts.scales.size() != 1 || parts.zeroPoints.size() > 1)
    return std::nullopt;
  const Expr zeroPoint = parts.zeroPoints.empty() ? cast(DType::Int32, 0) : parts.zeroPoints[0];
  const Expr &scale = parts.scales[0];
  const Expr number = cast(zeroPoint.dtype(), parts.stored);
  if (scale.dtype() != DType::Float32 ||
      (zeroPoint.dtype() != DType::Int32 && zeroPoint.dtype() != DType::Float32))
    return std::nullopt;
  const Expr real =
      cast(DType::Float32, parts.zeroPoints.empty() ? number : number - zeroPoint) * scale;
  // A weight is not rounded to the half type that it is dequantized to, as in ONNX Runtime.
  for (const DType type : {DType::Float32, DType::Float16, DType::BFloat16})
    if (element == cast(DType::Float32, cast(type, real)))
      return Dequantized{parts.stored, zeroPoint, scale, parts.blockSize(k)};
  return std::nullopt;
}

int64_t BlockGemm::blockCount() const { return divideCeil(*gemm.depth().asInteger(), blockSize); }

std::optional<BlockGemm> asBlockGemm(const Product &product) {
  const std::optional<Gemm> gemm = asGemm(product);
  if (!gemm || gemm->isInteger() || product.im2col || !pointCount(gemm->batches).is(1) ||
      gemm->reduced.size() != 1 || !gemm->constantPartOfRhs())
    return std::nullopt;
  const std::optional<Dequantized> weights = asDequantized(gemm->rhs, gemm->reduced[0]);
  if (!weights || weights->blockSize.value_or(smallestBlock) % smallestBlock != 0 ||
      (weights->bits() == 8 && !weights->blockSize))
    return std::nullopt;
  return BlockGemm{*gemm, *weights, weights->blockSize.value_or(usualBlock)};
}

Expr inWholeBlocks(const BlockGemm &problem, const Expr &element, OperandPacker &packer) {
  Gemm gemm = problem.gemm;
  const Expr k = gemm.reduced[0] =
      axis(problem.k().name(), problem.blockCount() * problem.blockSize);
  gemm.lhs = guarded(k < problem.gemm.depth(), valueAt(element, {problem.k()}, {k}), 0);
  const bool isReady = isPlain(gemm.lhs, {k}) && strideOf(offsetOf(gemm.lhs), k) == 1;
  return substitute(isReady ? gemm.lhs : copyRows(gemm, element.dtype(), packer), {k},
                    {problem.k()});
}

BlockPanels::BlockPanels(const BlockGemm &problem, const Machine &machine, OperandPacker &packer)
    : problem(problem), bits(problem.weights.bits()), lanes(machine.vectors.floatLanes()),
      width(machine.sharesWeights ? sharedWidth : vectors * lanes),
      // The widest tile reads as many shared panels as it has vectors.
      panelCount(
          roundUp(ceilDiv(problem.gemm.columnCount(), width), machine.sharesWeights ? vectors : 1)),
      wordCount(problem.blockCount() * problem.blockSize / numbersPerWord()) {
  const Gemm &gemm = problem.gemm;
  const Expr panel = axis("panel", panelCount);
  const Expr word = axis("word", wordCount), within = axis("within", width);
  const Expr byte = axis("byte", wordBytes), field = axis("field", fieldsPerByte());
  const Expr k = word * numbersPerWord() + field * wordBytes + byte,
             column = panel * width + within;
  numbers =
      packer.constant({{panel, word, within, byte, field},
                       valueAt(problem.weights.number, {problem.k(), gemm.column}, {k, column},
                               (k < gemm.depth()) & (column < gemm.columnCount()))},
                      "weights");
  const Tensor packed = numbers.constant()->packedBytes();
  bytes = Value(numbers.name(), packed);
  words =
      Value(numbers.name(), Tensor::fromPacked(DType::Int32, {packed.size() / wordBytes}, packed));
  scale = pack(problem.weights.scale, "scales", packer);
  zeroPoint = pack(problem.weights.zeroPoint, "zero_points", packer);
}

BlockPanels::Parameter BlockPanels::pack(const Expr &given, std::string_view role,
                                         OperandPacker &packer) const {
  if (given.isConstant())
    return {given};
  const Gemm &gemm = problem.gemm;
  const Expr load = withoutCasts(given);
  const int64_t blocks = dependsOn(load, problem.k()) ? problem.blockCount() : 1;
  const Expr panel = axis("panel", panelCount);
  const Expr block = axis("block", blocks), within = axis("within", width);
  const Expr column = panel * width + within;
  const Map map{{panel, block, within},
                valueAt(load, {problem.k(), gemm.column}, {block * problem.blockSize, column},
                        column < gemm.columnCount())};
  return {given, load, narrowedWithoutLoss(packer.constant(map, role)), blocks};
}

BlockPanels::Column BlockPanels::columnOf(const Expr &tile, int vector, const Expr &lane) const {
  const Expr number = tile * vectors + vector;
  const int perPanel = width / lanes;
  return {number / perPanel, number % perPanel * lanes + lane};
}

Expr BlockPanels::wordOffset(const Column &column, const Expr &word) const {
  return (column.panel * wordCount + word) * width + column.within;
}

Expr BlockPanels::storedAt(const Parameter &parameter, const Column &column,
                           const Expr &block) const {
  const Expr row = parameter.blocks == 1 ? column.panel : column.panel * parameter.blocks + block;
  return cast(parameter.load.dtype(), parameter.stored.at(row * width + column.within));
}

Expr BlockPanels::parameterAt(const Parameter &parameter, const Column &column,
                              const Expr &block) const {
  if (!parameter.load.defined())
    return parameter.given;
  return substitute(parameter.given, {parameter.load}, {storedAt(parameter, column, block)});
}

Expr BlockPanels::scaleAt(const Column &column, const Expr &block) const {
  return parameterAt(scale, column, block);
}

Expr BlockPanels::zeroPointAt(const Column &column, const Expr &block) const {
  return parameterAt(zeroPoint, column, block);
}

void BlockPanels::prefetch(KernelBuilder &b, const Expr &tile, const Expr &block,
                           const Prefetching &how) const {
  const int64_t columnBytes = problem.blockSize / numbersPerWord() * wordBytes;
  const int64_t blockBytes = columnBytes * width, blocks = problem.blockCount();
  // A tile may read several panels side by side. Each then goes on past the others at its end.
  const int64_t streams = divideCeil(vectors * lanes, width);
  const int64_t aheadBytes = how.aheadBytes / streams;
  const Expr skipped = (block + aheadBytes / blockBytes) / blocks * (streams - 1);
  for (int64_t stream = 0; stream < streams; ++stream) {
    const Expr row = (columnOf(tile, 0).panel + stream + skipped) * blocks + block;
    prefetchStretch(b, bytes, row * blockBytes + aheadBytes, blockBytes, how);
    if (scale.blocks > 1)
      prefetchStretch(b, scale.stored, row * width + aheadBytes / columnBytes, width, how);
  }
}

Substitution BlockPanels::packedLoads() const {
  const Expr &k = problem.k();
  const Column column{problem.gemm.column / width, problem.gemm.column % width};
  const Expr word = wordOffset(column, k / numbersPerWord());
  const Expr inWord = k % wordBytes * fieldsPerByte() + k % numbersPerWord() / wordBytes;
  Substitution loads{{problem.weights.number, numbers.at(word * numbersPerWord() + inWord)}};
  for (const Parameter *parameter : {&scale, &zeroPoint})
    if (parameter->load.defined())
      loads[parameter->load] = storedAt(*parameter, column, k / problem.blockSize);
  return loads;
}

} // namespace modelc::cpu
