#include "cuda/schedules/trees.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/kernel_builder.h"
#include "schedule/tree_tables.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <bit>

namespace modelc::cuda {
namespace {

constexpr int64_t threadsPerBlock = 256;
/// A warp then walks one tree, so its loads of the upper nodes fall into the same cache lines.
constexpr int64_t mostRowsPerBlock = 32;
/// With fewer rows, blocks of that many would leave multiprocessors idle.
constexpr int64_t manyRows = 4096;
/// A walk is a chain of loads. Several in each thread overlap, and need fewer barriers.
constexpr int64_t walksPerThread = 4;

/// [row, slot].
Map keysOf(const TreeEnsemble &ensemble, const KeySlots &slots) {
  const Exprs axes = makeAxes("i", {ensemble.rows(), slots.size()});
  const Expr number = max(axes[1] - 1, 0), sides = slots.missingSides().size();
  const Expr x =
      predicated(axes[1] > 0, ensemble.features.at({axes[0], slots.featureAt(number / sides)}));
  const Expr key =
      select(equal(number % sides, 0), keyOf(x, MissingSide::Low), keyOf(x, MissingSide::High));
  return {axes, select(axes[1] > 0, unsignedKey(key), 0)};
}

class TreesBuilder {
public:
  TreesBuilder(const Trees &trees, const SplitForest &splits, OperandPacker &packer,
               const std::string &name)
      : trees(trees), forest(*trees.ensemble.forest), treeCount(std::ssize(forest.roots)),
        slots(splits, 1, name), votes(forest, splits, name),
        table(forest, splits, slots, votes, name),
        keys(packer.temporary(keysOf(trees.ensemble, slots), "keys")) {}

  /// Targets beyond those that a block has threads for go to other blocks, which walk again.
  Launch build(int64_t rowsPerBlock) const {
    const Expr &rows = trees.ensemble.rows();
    const int64_t teamSize = threadsPerBlock / rowsPerBlock;
    const int64_t walks = std::min(walksPerThread, divideCeil(treeCount, teamSize));
    const int64_t treesPerRound = teamSize * walks;
    const int64_t targetBlocks = divideCeil(forest.targetCount, teamSize);

    KernelBuilder b("trees", VectorStyle::AlignedAccesses);
    const Expr block = b.tasks(ceilDiv(rows, rowsPerBlock) * targetBlocks);
    const Expr thread = b.threads(threadsPerBlock);
    const Expr place = thread % rowsPerBlock, member = thread / rowsPerBlock;
    const Expr row = b.let("row", block / targetBlocks * rowsPerBlock + place);
    const Expr target = b.let("target", block % targetBlocks * teamSize + member);
    const Expr hasResult = (row < rows) & (target < forest.targetCount);
    const Value payloads =
        b.local("payloads", votes.wordType(), threadsPerBlock * walks, LocalBuffer::Space::Shared);

    const Expr total = b.declare("total", votes.identity());
    b.loop("round", divideCeil(treeCount, treesPerRound), [&](const Expr &round) {
      const Expr first = round * treesPerRound;
      Exprs own;
      for (int64_t i = 0; i < walks; ++i)
        own.push_back(min(first + i * teamSize + member, treeCount - 1));
      const Exprs found = walk(b, own, min(row, rows - 1));
      for (int64_t i = 0; i < walks; ++i)
        b.write({{payloads, i * threadsPerBlock + thread, found[i]}});
      b.barrier();
      b.when(hasResult, [&] {
        b.loop("tree", min(treesPerRound, treeCount - first), [&](const Expr &i) {
          const Expr payload = b.let("payload", payloads.at(i * rowsPerBlock + place));
          const Expr position = b.let("position", target - votes.firstTarget(first + i, payload));
          const Expr isMeant = (position >= 0) & (position < votes.width());
          b.assign({total}, {guarded(isMeant, votes.combine(total, votes.weight(payload, position)),
                                     total)});
        });
      });
      b.barrier();
    });
    b.when(hasResult, [&] {
      b.write(storesAt(trees.epilogue, concat(trees.axes, {trees.total()}), {row, target, total}));
    });
    return b.finish();
  }

private:
  Exprs walk(KernelBuilder &b, const Exprs &own, const Expr &row) const {
    const Expr start = b.let("start", row * slots.size());
    const auto keyAt = [&](const Expr &slot) { return keys.at(start + slot); };
    Exprs nodes, next, payloads;
    Expr depth = 0;
    for (const Expr &tree : own) {
      nodes.push_back(b.declare("node", table.root(tree)));
      next.push_back(table.step(nodes.back(), keyAt));
      payloads.push_back(table.payload(nodes.back()));
      depth = max(depth, table.depth(tree));
    }
    b.loop("step", b.let("depth", depth), [&](const Expr &) { b.assign(nodes, next); });
    return payloads;
  }

  Trees trees;
  const Forest &forest;
  int64_t treeCount;
  KeySlots slots;
  Votes votes;
  WalkTable table;
  Value keys;
};

} // namespace

Recipes treeRecipes(const FusedKernel &kernel) {
  const Trees &trees = *kernel.as<Trees>();
  const Forest &forest = *trees.ensemble.forest;
  OperandPacker packer(kernel);
  const auto builder = std::make_shared<const TreesBuilder>(trees, SplitForest(forest), packer,
                                                            kernel.writes().front().name());
  const auto recipe = [&](int64_t rowsPerBlock, const Expr &guard) {
    return Recipe{fmt::format("walk, {} rows", rowsPerBlock),
                  [=](const Unaligned &) { return builder->build(rowsPerBlock); },
                  packer.preparations(), guard};
  };
  const int64_t rowsPerBlock = std::min<int64_t>(
      mostRowsPerBlock, std::bit_floor<uint64_t>(threadsPerBlock / forest.targetCount));
  if (rowsPerBlock <= 1)
    return {recipe(1, true)};
  return {recipe(1, trees.ensemble.rows() < manyRows), recipe(rowsPerBlock, true)};
}

} // namespace modelc::cuda
