#include "cpu/blocks/block_weights.h"
#include "cpu/gemm/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/shape.h"

#include <set>

namespace modelc::cpu {
namespace {

/// Reshaped views of a constant share its data.
using Data = std::tuple<const std::byte *, DType, int64_t>;

Data dataOf(const Value &constant) {
  return {constant.constant()->heldBytes().data(), constant.dtype(), constant.constant()->size()};
}

bool isLookup(const Expr &load) { return load.source().constant() && offsetOf(load).readsMemory(); }

/// For each load of a product's weights, the same element as a load from its panels.
Substitution packedLoadsOf(const FusedKernel &kernel, const Gemm &gemm, const Machine &machine) {
  const Product &product = *kernel.as<Product>();
  OperandPacker packer(kernel);
  if (const std::optional<BlockGemm> problem = asBlockGemm(product))
    return BlockPanels(*problem, machine, packer).packedLoads();
  const PlainGemm problem(product, machine, packer);
  const Expr load = analyzeOperand(gemm.rhs).stored;
  const Expr part = *gemm.constantPartOfRhs();
  if (gemm.isInteger() || (part != load && part != cast(DType::Float32, load)))
    return {};
  const Tile tile = cheapest(candidates(problem, machine)).config.tile;
  const Panels panels = problem.packRhs(tile, packer, machine.caches.localBytes);
  const Indices batch(gemm.batches.size(), 0);
  const Expr offset = problem.offsetIn(panels, batch, gemm.reduced[0], gemm.column);
  return {{load, cast(load.dtype(), panels.value.at(offset))}};
}

/// Gives the element at an offset into a constant, from the panels.
using Lookup = std::function<Expr(const Expr &offset)>;

/// Nothing unless `load` goes through its whole constant, by column and by position or block along
/// K.
std::optional<Lookup> inverseOf(const Expr &load, const Expr &packed, const Gemm &gemm) {
  const Expr &k = gemm.reduced[0];
  const Exprs quotients = collect({offsetOf(load)}, Op::Div);
  const Expr blockSize = quotients.empty() ? 1 : quotients[0].operand(1);
  const Expr block = axis("block", load.source().size() / gemm.columnCount());
  const Exprs axes{gemm.column, block};
  const auto inBlocks = [&](const Expr &e) { return substitute(e, {k}, {block * blockSize}); };
  const std::optional<AxisOrder> order =
      nestingOrder(inBlocks(offsetOf(load)), axes, load.source().size());
  const bool isCovered = provably(block.extent() <= ceilDiv(gemm.depth(), blockSize));
  if (!order || !isCovered || !predicateOf(load).is(1))
    return std::nullopt;
  return [axes, order, element = inBlocks(packed)](const Expr &offset) {
    return valueAt(element, axes, pointAt(offset, axes, *order));
  };
}

} // namespace

/// Makes lookups in a table that a product also multiplies by, as with a language model's tied
/// embeddings, read the product's panels. Its schedule packs the same bytes again, and the plan
/// stores equal constants once.
bool tieWeights(FusedProgram &program, const PassTarget &target) {
  std::set<Data> tables;
  forEachKernel(program.nodes, [&](const FusedKernel &kernel) {
    for (const Expr &load : collect(kernel.expressions(), Op::Load))
      if (isLookup(load))
        tables.insert(dataOf(load.source()));
  });
  if (tables.empty())
    return false;

  std::map<Data, Lookup> lookups;
  forEachKernel(program.nodes, [&](const FusedKernel &kernel) {
    const Product *product = kernel.as<Product>();
    const std::optional<Gemm> gemm = product && !product->im2col ? asGemm(*product) : std::nullopt;
    if (!gemm || !gemm->batchCount().is(1) || gemm->reduced.size() != 1 ||
        !gemm->constantPartOfRhs())
      return;
    const Expr stored = analyzeOperand(gemm->rhs).stored;
    if (stored.op() != Op::Load || !tables.contains(dataOf(stored.source())))
      return;
    for (const auto &[load, packed] : packedLoadsOf(kernel, *gemm, target.machine))
      if (const auto lookup = load.op() == Op::Load ? inverseOf(load, packed, *gemm) : std::nullopt)
        lookups.emplace(dataOf(load.source()), *lookup);
  });

  forEachKernel(program.nodes, [&](FusedKernel &kernel) {
    kernel.change([&](const Expr &e) {
      return rewriteLoads(e, [&](const Expr &load) {
        const auto found = isLookup(load) ? lookups.find(dataOf(load.source())) : lookups.end();
        return found == lookups.end()
                   ? load
                   : predicated(predicateOf(load), found->second(offsetOf(load)));
      });
    });
  });
  return !lookups.empty();
}

} // namespace modelc::cpu
