// Many updates that may collide, in parallel and yet in order, so that every run gives the bits of
// a serial loop. The updates of a line are cut into chunks, and their targets fall into classes.
// In a first launch, a thread for each chunk links its updates into a list for each class. In the
// second, a thread for each class follows those lists from chunk to chunk.
#include "cuda/schedules/access.h"
#include "cuda/schedules/loops.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

constexpr int64_t threads = 64;
/// How many chunks and classes there are. A prime spreads targets of any stride over the classes.
constexpr std::array<int64_t, 5> primes{17, 61, 127, 251, 1021};

/// Whether each update reads and writes only its own target.
bool isScatter(const Loops &loops) {
  if (!loops.isSerial || loops.reduced.empty() || !loops.reductions.empty() ||
      !loops.stores.empty() || loops.innerStores.size() != 1)
    return false;
  const Store &update = loops.innerStores[0];
  return std::ranges::all_of(collect(loops.expressions(), Op::Load), [&](const Expr &load) {
    return load.source() != update.buffer || offsetOf(load) == update.offset;
  });
}

/// The axes along which lines differ in which of their updates collide. Along the others, as in
/// ScatterND, all targets move by the same distance, and so the lines can share their lists.
Exprs axesWithOwnLists(const Loops &loops) {
  const Expr &target = loops.innerStores[0].offset;
  Exprs own = loops.axes;
  std::erase_if(own, [&](const Expr &axis) {
    const Expr distance = target - substitute(target, {axis}, {0});
    return !distance.readsMemory() && !dependsOnAny(distance, loops.reduced);
  });
  return own;
}

struct Lists {
  Loops loops;
  /// Each point of these has a set of lists.
  Exprs setAxes;
  Expr ways;
  /// By chunk, class and set: how many updates a list has, and the first. Then, by update and
  /// set, the next in its list. Updates are counted from the start of their chunk.
  Value lengths, heads, links;

  Expr sets() const { return pointCount(setAxes); }
  Expr updates() const { return pointCount(loops.reduced); }
  Expr chunkLength() const { return ceilDiv(updates(), ways); }
  Expr slot(const Expr &chunk, const Expr &target, const Expr &set) const {
    return (chunk * ways + target) * sets() + set;
  }
  Bindings at(const Exprs &axes, const Expr &point, const Expr &update) const {
    return {concat(axes, loops.reduced),
            concat(unflatten(point, extentsOf(axes)), unflatten(update, extentsOf(loops.reduced)))};
  }
  /// Where an update goes in the first line of a set.
  Expr targetOf(const Expr &set, const Expr &update) const {
    const Expr target = at(setAxes, set, update).apply(loops.innerStores[0].offset);
    return substitute(target, loops.axes, Exprs(loops.axes.size(), 0));
  }

  /// A kernel with a thread for each of `count` points and each chunk, or class.
  template <class Body> Launch build(std::string name, const Expr &count, const Body &body) const {
    KernelBuilder b(std::move(name), VectorStyle::AlignedAccesses);
    const Expr block = b.tasks(ceilDiv(count * ways, threads));
    const Expr position = b.let("position", block * threads + b.threads(threads));
    b.when(position < count * ways,
           [&] { body(b, b.let("point", position % count), b.let("way", position / count)); });
    return b.finish();
  }
};

Launch buildLinking(const Lists &lists, const Unaligned &) {
  const auto link = [&](KernelBuilder &b, const Expr &set, const Expr &chunk) {
    const Expr zero = cast(DType::Int32, 0);
    b.loop("class", lists.ways, [&](const Expr &target) {
      const Expr slot = lists.slot(chunk, target, set);
      b.write({{lists.lengths, slot, zero}, {lists.heads, slot, zero}});
    });
    // Backwards, so that each list runs forwards.
    b.loop("back", lists.chunkLength(), [&](const Expr &back) {
      const Expr within = lists.chunkLength() - 1 - back;
      const Expr update = b.let("update", max(chunk * lists.chunkLength() + within, 0));
      b.when(update < lists.updates(), [&] {
        const Expr target = b.let("target", lists.targetOf(set, update));
        const Expr slot = b.let("slot", lists.slot(chunk, target % lists.ways, set));
        const Expr head = b.let("head", lists.heads.at(slot));
        const Expr length = b.let("length", lists.lengths.at(slot));
        b.write({{lists.links, update * lists.sets() + set, head},
                 {lists.heads, slot, cast(DType::Int32, within)},
                 {lists.lengths, slot, length + 1}});
      });
    });
  };
  return lists.build("link", lists.sets(), link);
}

Launch buildUpdating(const Lists &lists, const Unaligned &) {
  const Exprs &axes = lists.loops.axes;
  const auto follow = [&](KernelBuilder &b, const Expr &line, const Expr &target) {
    const auto asIndex = [](const Expr &loaded) { return max(cast(DType::Index, loaded), 0); };
    const Expr set = b.let("set", lists.at(axes, line, 0).apply(offsetAlong(lists.setAxes)));
    b.loop("chunk", lists.ways, [&](const Expr &chunk) {
      const Expr slot = lists.slot(chunk, target, set);
      const Expr within = b.declare("within", lists.heads.at(slot));
      b.loop("entry", b.let("length", asIndex(lists.lengths.at(slot))), [&](const Expr &) {
        const Expr update = b.let("update", chunk * lists.chunkLength() + asIndex(within));
        b.assign({within}, {lists.links.at(update * lists.sets() + set)});
        b.write(lists.at(axes, line, update).apply(lists.loops.innerStores));
      });
    });
  };
  return lists.build("scatter", pointCount(axes), follow);
}

} // namespace

Recipes scatterRecipes(const Loops &loops, OperandPacker &packer) {
  if (!isScatter(loops))
    return {};
  const Expr lines = pointCount(loops.axes), updates = pointCount(loops.reduced);
  // There are no more lists than updates.
  Expr ways = 1;
  for (const int64_t prime : primes)
    ways = select(updates >= prime * prime, prime, ways);
  const Expr guard = (updates >= primes[0] * primes[0]) & (lines < manyThreads);
  const Exprs setAxes = axesWithOwnLists(loops);
  const auto table = [&](const Expr &rows, std::string_view role) {
    return packer.uninitialized(DType::Int32, {rows, select(guard, pointCount(setAxes), 0)}, role);
  };
  const Lists lists{loops,
                    setAxes,
                    ways,
                    table(ways * ways, "lengths"),
                    table(ways * ways, "heads"),
                    table(updates, "links")};
  return {{.schedule = "linked scatter",
           .build = std::bind_front(buildUpdating, lists),
           .guard = guard,
           .earlierStages = {std::bind_front(buildLinking, lists)}}};
}

} // namespace modelc::cuda
