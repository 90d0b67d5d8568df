#include "cpu/trees/trees.h"

#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "cpu/trees/sweep.h"
#include "ir/expr/combine.h"
#include "ir/expr/index.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <ranges>

namespace modelc::cpu {
namespace {

/// A step is three loads that wait for each other. This many walks hide that, and fit in registers.
constexpr int64_t walksInLockstep = 8;
constexpr int64_t cyclesPerStep = 2;
/// Of a sweep's work on one vector of keys at one split.
constexpr double cyclesPerSweptVector = 1.4;
/// Up to this depth, asking whether all walks have ended costs more than it saves.
constexpr int64_t stepsUnasked = 10;
constexpr int64_t stepsBetweenQuestions = 2;
/// With fewer rows than this, most lanes of a batch would be idle.
constexpr int64_t fewRows = 16;
/// A tree is fetched from the outer caches once for this many rows. With more, the usual batch
/// would not occupy two threads.
constexpr int64_t rowsPerWalkingTask = 128;
/// Few rows hand their leaves from core to core, so a task must be longer than usual.
constexpr int64_t cyclesPerTaskOfTrees = 4 * cyclesPerTask;
/// A block of rows touches most of a tree up to this size, so all of it is worth fetching ahead.
constexpr int64_t largestPrefetchedTree = 64 << 10;
/// An odd number of cache lines from slot to slot spreads the slots over all of the cache's sets.
constexpr int64_t slotPadding = 16;

struct TreesConfig {
  /// Otherwise rows walk in lockstep.
  bool sweeps = false;
  int64_t rowsPerTask = rowsPerWalkingTask;
};

std::string toString(const TreesConfig &config) {
  return fmt::format("{}, {} rows", config.sweeps ? "sweep" : "walk", config.rowsPerTask);
}

int64_t stepsPerRow(const SplitForest &splits) {
  return std::ranges::fold_left(splits.depths, int64_t{0}, std::plus());
}

/// The costs are cycles per row.
Candidates<TreesConfig> candidates(const Forest &forest, const SplitForest &splits,
                                   const Machine &machine) {
  const auto walking = static_cast<double>(stepsPerRow(splits) * cyclesPerStep);
  Candidates<TreesConfig> all;
  for (const int64_t rows : {rowsPerWalkingTask, rowsPerWalkingTask / 2, rowsPerWalkingTask * 2})
    all.push_back({{false, rows}, walking});
  const VectorUnit unit = machine.sharesWeights ? VectorUnit::avx2() : machine.vectors;
  if (const std::optional<int64_t> visits = SweepTable::countSplits(forest, splits);
      visits && !unit.isScalar())
    all.push_back({{true, SweepTable::rows},
                   cyclesPerSweptVector * *visits * byteSize(forest.dtype()) / unit.bytes});
  return all;
}

template <class Function> Exprs inLockstep(const Function &function) {
  return std::views::iota(int64_t{0}, walksInLockstep) | std::views::transform(function) |
         std::ranges::to<Exprs>();
}

class TreesBuilder {
public:
  TreesBuilder(const Trees &trees, const SplitForest &splits, const TreesConfig &config,
               const std::string &name, const Machine &machine)
      : trees(trees), forest(*trees.ensemble.forest), rowsPerTask(config.rowsPerTask),
        machine(machine), treeCount(std::ssize(forest.roots)),
        slots(splits, rowsPerTask + slotPadding, name), votes(forest, splits, name),
        table(forest, splits, slots, votes, name) {
    if (config.sweeps)
      sweeps.emplace(forest, splits, slots, votes, name);
    const int64_t tasks = stepsPerRow(splits) * cyclesPerStep / cyclesPerTaskOfTrees;
    treesPerTask = alignTo(divideCeil(treeCount, std::max<int64_t>(tasks, 1)), walksInLockstep);
    leaves = {name + ".leaves", votes.wordType(), {min(rows(), fewRows - 1), paddedTreeCount()}};
  }

  const Expr &rows() const { return trees.ensemble.rows(); }

  /// For few rows: a task takes one row down some of the trees, and notes the payloads.
  Launch findLeaves() const {
    KernelBuilder b("tree_leaves");
    const int64_t tasksPerRow = paddedTreeCount() / treesPerTask;
    const Expr task = b.tasks(rows() * tasksPerRow);
    const Expr row = b.let("row", task / tasksPerRow), first = task % tasksPerRow * treesPerTask;
    const Value keys = scratch(b, "keys", votes.wordType(), slots.size());
    writeKeys(b, keys, {1, VectorStyle::Simd}, 0, row);
    b.loop("group", min(treesPerTask, treeCount - first + walksInLockstep - 1) / walksInLockstep,
           [&](const Expr &group) {
             const Expr start = b.let("start", first + group * walksInLockstep);
             const Exprs own = inLockstep([&](int64_t i) { return min(start + i, treeCount - 1); });
             const Exprs payloads = walk(b, own, keys, Exprs(walksInLockstep, 0));
             for (const auto [i, payload] : std::views::enumerate(payloads))
               b.write({{leaves, row * paddedTreeCount() + start + i, payload}});
           });
    return b.finish();
  }

  /// After findLeaves().
  Launch combineLeaves() const {
    KernelBuilder b("tree_votes");
    const Value totals = scratch(b, "totals", forest.dtype(), forest.targetCount);
    forEachInParallel(b, {rows()}, treeCount, [&](const Indices &row) {
      clear(b, totals);
      b.loop("tree", treeCount, [&](const Expr &tree) {
        vote(b, totals, tree, 0, {leaves.at(row[0] * paddedTreeCount() + tree)});
      });
      finishRow(b, totals, 0, row[0]);
    });
    return b.finish(expandMath);
  }

  /// A task takes a block of rows down one tree after another.
  Launch batch() const {
    KernelBuilder b("trees");
    const Expr first = b.tasks(ceilDiv(rows(), rowsPerTask)) * rowsPerTask;
    const Expr count = b.let("count", min(rowsPerTask, rows() - first));
    const auto forEachGroup = [&](const std::function<void(const Expr &)> &body) {
      b.loop("group", ceilDiv(count, walksInLockstep),
             [&](const Expr &group) { body(group * walksInLockstep); });
    };
    const Value keys =
        scratch(b, "keys", sweeps ? keyTypeFor(forest.dtype()) : votes.wordType(), slots.size());
    const Value totals = scratch(b, "totals", forest.dtype(), rowsPerTask * forest.targetCount);
    const Value places = sweeps ? scratch(b, "places", DType::UInt8, rowsPerTask) : Value();

    const Vectorizer vectorize(walksInLockstep, VectorStyle::Simd);
    forEachGroup([&](const Expr &start) {
      const Expr own = start + vectorize.lane();
      writeKeys(b, keys, vectorize, own, first + min(own, count - 1));
    });
    clear(b, totals);
    b.loop("tree", treeCount, [&](const Expr &tree) {
      if (sweeps)
        sweeps->sweep(b, tree, keys, places);
      forEachGroup([&](const Expr &start) {
        if (!sweeps)
          prefetchAfter(b, tree, start);
        const auto swept = [&](int64_t i) { return sweeps->payload(tree, places.at(start + i)); };
        vote(b, totals, tree, start,
             sweeps ? inLockstep(swept)
                    : walk(b, Exprs(walksInLockstep, tree), keys,
                           inLockstep([&](int64_t i) { return start + i; })));
      });
    });
    b.loop("row", count, [&](const Expr &row) { finishRow(b, totals, row, first + row); });
    return b.finish(expandMath);
  }

private:
  int64_t paddedTreeCount() const { return alignTo(treeCount, treesPerTask); }

  static Value scratch(KernelBuilder &b, std::string_view name, DType type, int64_t size) {
    return b.local(name, type, size, LocalBuffer::Space::Scratch);
  }

  /// Puts the keys of the input's `row` at `place` in each slot.
  void writeKeys(KernelBuilder &b, const Value &keys, const Vectorizer &vectorize,
                 const Expr &place, const Expr &row) const {
    b.write(vectorize(Stores{{keys, place, constant(keys.dtype(), lowestValue(keys.dtype()))}}));
    b.loop("feature", slots.featureCount, [&](const Expr &position) {
      const Expr x = trees.ensemble.features.at({row, b.let("column", slots.featureAt(position))});
      Stores stores;
      for (const MissingSide side : slots.missingSides()) {
        const Expr key = keyOf(x, side);
        stores.push_back({keys, slots.offsetOf(position, side) + place,
                          isSigned(keys.dtype()) ? key : unsignedKey(key)});
      }
      b.write(vectorize(stores));
    });
  }

  /// Takes the row at each of `places` down the tree that goes with it, and returns the payloads.
  Exprs walk(KernelBuilder &b, const Exprs &own, const Value &keys, const Exprs &places) const {
    const Exprs nodes =
        inLockstep([&](int64_t i) { return b.declare("node", table.root(own[i])); });
    const auto step = [&] {
      b.assign(nodes, inLockstep([&](int64_t i) {
                 return table.step(nodes[i],
                                   [&](const Expr &slot) { return keys.at(slot + places[i]); });
               }));
    };
    const Expr depth = b.let(
        "depth", combine(Op::Max, inLockstep([&](int64_t i) { return table.depth(own[i]); })));
    const bool asks = table.deepest > stepsUnasked + stepsBetweenQuestions;
    b.loop("step", asks ? min(depth, stepsUnasked) : depth, [&](const Expr &) { step(); });
    if (asks) {
      const Expr goesOn = b.declare("goes_on", true);
      b.loop("round", ceilDiv(max(depth - stepsUnasked, 0), stepsBetweenQuestions),
             [&](const Expr &) {
               b.when(goesOn, [&] {
                 for (int64_t i = 0; i < stepsBetweenQuestions; ++i)
                   step();
                 const Exprs open = inLockstep([&](int64_t i) { return table.slot(nodes[i]); });
                 b.assign({goesOn}, {!equal(combine(Op::Or, open), 0)});
               });
             });
    }
    return inLockstep([&](int64_t i) { return table.payload(nodes[i]); });
  }

  /// Fetches the share of the next tree that falls to the rows from `start` on, unless all the
  /// trees stay in cache.
  void prefetchAfter(KernelBuilder &b, const Expr &tree, const Expr &start) const {
    const int64_t wordBytes = byteSize(votes.wordType());
    if (provably(table.words.bytes() <= machine.caches.localBytes))
      return;
    const Expr first = cast(DType::Index, table.root(tree + 1));
    const Expr words = cast(DType::Index, table.root(min(tree + 2, treeCount))) - first;
    const int64_t line = machine.caches.lineBytes / wordBytes;
    const Expr lines =
        b.let("lines", select(words * wordBytes <= largestPrefetchedTree,
                              ceilDiv(words, line * rowsPerTask / walksInLockstep), 0));
    b.loop("line", lines, [&](const Expr &i) {
      b.prefetch(table.words, first + (start / walksInLockstep * lines + i) * line);
    });
  }

  void clear(KernelBuilder &b, const Value &totals) const {
    const Vectorizer vectorize(machine.vectors.floatLanes(), VectorStyle::Simd);
    forEachVector(b, vectorize, totals.size(), [&](const Expr &at, const Expr &active) {
      b.write(vectorize(Stores{{totals, at, votes.identity(), active}}));
    });
  }

  /// Adds the votes of one tree for the rows from `first` on.
  void vote(KernelBuilder &b, const Value &totals, const Expr &tree, const Expr &first,
            const Exprs &payloads) const {
    for (const auto [i, given] : std::views::enumerate(payloads)) {
      const Expr payload = b.let("payload", given);
      const Expr start = (first + i) * forest.targetCount + votes.firstTarget(tree, payload);
      // Ever narrower vectors, since a masked store is slow to load from again.
      int64_t done = 0;
      for (int lanes = machine.vectors.floatLanes(); lanes > 0; lanes /= 2) {
        const Vectorizer vectorize(lanes, VectorStyle::Simd);
        const int64_t vectors = (votes.width() - done) / lanes;
        b.loop("vector", vectors, [&](const Expr &vector) {
          const Expr position = done + vector * lanes + vectorize.lane();
          const Expr total =
              votes.combine(totals.at(start + position), votes.weight(payload, position));
          b.write(vectorize(Stores{{totals, start + position, total}}));
        });
        done += vectors * lanes;
      }
    }
  }

  /// The epilogue of the input's `row`, whose totals are at `place`.
  void finishRow(KernelBuilder &b, const Value &totals, const Expr &place, const Expr &row) const {
    b.loop("target", forest.targetCount, [&](const Expr &target) {
      b.write(storesAt(trees.epilogue, concat(trees.axes, {trees.total()}),
                       {row, target, totals.at(place * forest.targetCount + target)}));
    });
  }

  Trees trees;
  const Forest &forest;
  int64_t rowsPerTask;
  Machine machine;
  int64_t treeCount;
  KeySlots slots;
  Votes votes;
  WalkTable table;
  std::optional<SweepTable> sweeps;
  int64_t treesPerTask = 0;
  /// [row, tree]: the payloads of few rows.
  Value leaves;
};

} // namespace

Recipes treeRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const Trees &trees = *kernel.as<Trees>();
  const Forest &forest = *trees.ensemble.forest;
  const SplitForest splits(forest);
  const Expr areFew = trees.ensemble.rows() < fewRows;
  const TreesConfig config =
      context.choose(candidates(forest, splits, context.machine), "", !areFew);
  const auto builder = std::make_shared<const TreesBuilder>(
      trees, splits, config, kernel.writes().front().name(), context.machine);
  return {{.schedule = "walk across trees",
           .build = [=](const Unaligned &) { return builder->combineLeaves(); },
           .guard = areFew,
           .earlierStages = {[=](const Unaligned &) { return builder->findLeaves(); }}},
          {toString(config), [=](const Unaligned &) { return builder->batch(); }}};
}

} // namespace modelc::cpu
