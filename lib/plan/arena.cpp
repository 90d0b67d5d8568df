#include "plan/arena.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/typical.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace modelc {
namespace {

/// Orders are tried until the arena is this close to its lower bound, within a budget
/// that keeps planning linear in the number of blocks.
constexpr double goodEnough = 1.02;
constexpr int maxAttempts = 64;
/// With more candidates for the largest sum than this, they are no longer compared one by one.
constexpr size_t maxCandidates = 8;

/// With more pairs of blocks live together than this, packing them tightly takes too long.
constexpr size_t maxConflicts = 200'000;
constexpr size_t maxConflictsPerBlock = 50;

using Sizes = std::vector<int64_t>;
using Order = std::vector<size_t>;

/// The greatest of several sums, kept as the few that are not provably less than another.
class Maximum {
public:
  void include(const Expr &value) {
    if (std::ranges::any_of(candidates, [&](const Expr &c) { return provably(value <= c); }))
      return;
    std::erase_if(candidates, [&](const Expr &c) { return provably(c <= value); });
    candidates.push_back(value);
    if (candidates.size() > maxCandidates)
      candidates = {toExpr()};
  }

  void include(const Maximum &other, const Expr &addend) {
    for (const Expr &candidate : other.candidates)
      include(candidate + addend);
  }

  Expr toExpr() const {
    return *std::ranges::fold_left_first(candidates,
                                         [](const Expr &a, const Expr &b) { return max(a, b); });
  }

private:
  Exprs candidates{0};
};

int64_t typicalBytes(const Expr &bytes) {
  return std::max<int64_t>(typicalValue(bytes, assumed::arenaExtent), 1);
}

/// Calls `action(block, starts)` as each block's life starts and ends, in order of time.
template <class Action>
void forEachEvent(const std::vector<Lifetime> &blocks, const Action &action) {
  std::vector<std::tuple<size_t, bool, size_t>> events;
  for (size_t block = 0; block < blocks.size(); ++block)
    events.insert(events.end(),
                  {{blocks[block].first, false, block}, {blocks[block].last, true, block}});
  std::ranges::sort(events);
  for (const auto &[time, ends, block] : events)
    action(block, !ends);
}

class Packer {
public:
  explicit Packer(const std::vector<Lifetime> &blocks) : blocks(blocks), conflicts(blocks.size()) {
    for (const Lifetime &block : blocks)
      sizes.push_back(typicalBytes(block.bytes));
    Order live;
    Expr total = 0;
    bool isRising = false;
    forEachEvent(blocks, [&](size_t block, bool starts) {
      if (std::exchange(isRising, starts) && !starts)
        peak.include(total);
      total = starts ? total + blocks[block].bytes : total - blocks[block].bytes;
      if (!starts) {
        std::erase(live, block);
        return;
      }
      for (const size_t other : live) {
        conflicts[block].push_back(other);
        conflicts[other].push_back(block);
      }
      live.push_back(block);
    });
  }

  /// Packs the blocks at typical sizes, then stacks the symbolic sizes in the same order.
  ArenaLayout pack() const {
    const Sizes typical = tightestOffsets();
    std::vector<Maximum> starts(blocks.size());
    Maximum end;
    for (const size_t block : sortedBy([&](size_t b) { return typical[b]; })) {
      for (const size_t other : directlyBelow(block, typical))
        starts[block].include(starts[other], blocks[other].bytes);
      if (std::ranges::all_of(conflicts[block],
                              [&](size_t b) { return typical[b] < typical[block]; }))
        end.include(starts[block], blocks[block].bytes);
    }
    ArenaLayout layout{.bytes = end.toExpr(), .lowerBound = peak.toExpr()};
    for (const Maximum &start : starts)
      layout.offsets.push_back(start.toExpr());
    return layout;
  }

private:
  template <class Key> Order sortedBy(const Key &key) const {
    Order order(blocks.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, key);
    return order;
  }

  /// The conflicting blocks directly below this one. Comparing formulas is slow, so this leaves out
  /// any that lie under another of them.
  Order directlyBelow(size_t block, const Sizes &offsets) const {
    Order below = conflicts[block], tops;
    std::erase_if(below, [&](size_t other) { return offsets[other] > offsets[block]; });
    std::ranges::stable_sort(below, {}, [&](size_t other) { return -offsets[other]; });
    for (auto other = below.begin(); other != below.end(); ++other)
      if (std::none_of(below.begin(), other, [&](size_t higher) {
            return blocks[higher].first <= blocks[*other].last &&
                   blocks[*other].first <= blocks[higher].last;
          }))
        tops.push_back(*other);
    return tops;
  }

  /// Puts each block, in this order, into the lowest gap among the blocks that it conflicts with.
  Sizes firstFit(const Order &order) const {
    Sizes offsets(blocks.size(), -1);
    for (const size_t block : order) {
      Order placed = conflicts[block];
      std::erase_if(placed, [&](size_t other) { return offsets[other] < 0; });
      std::ranges::sort(placed, {}, [&](size_t other) { return offsets[other]; });
      int64_t offset = 0;
      for (const size_t other : placed)
        if (offsets[other] < offset + sizes[block])
          offset = std::max(offset, offsets[other] + sizes[other]);
      offsets[block] = offset;
    }
    return offsets;
  }

  int64_t heightOf(const Sizes &offsets) const {
    int64_t height = 0;
    for (size_t block = 0; block < blocks.size(); ++block)
      height = std::max(height, offsets[block] + sizes[block]);
    return height;
  }

  Sizes tightestOffsets() const {
    Sizes best = firstFit(sortedBy([&](size_t b) { return blocks[b].first; }));
    const double target = goodEnough * typicalBytes(peak.toExpr());
    // The largest go first. A block that ends up too high goes earlier in the next attempt.
    std::vector<double> priority(sizes.begin(), sizes.end());
    std::minstd_rand random; // The default seed: the same plan every time.
    for (int attempt = 0; attempt < maxAttempts; ++attempt) {
      const Sizes offsets = firstFit(sortedBy([&](size_t b) { return -priority[b]; }));
      if (heightOf(offsets) <= heightOf(best))
        best = offsets;
      if (heightOf(best) <= target)
        break;
      for (size_t block = 0; block < blocks.size(); ++block)
        if (offsets[block] + sizes[block] > target)
          priority[block] *= 1.0 + (random() % 1024 / 1024.0);
    }
    return best;
  }

  const std::vector<Lifetime> &blocks;
  Sizes sizes;
  /// For each block, those that are live at the same time.
  std::vector<Order> conflicts;
  Maximum peak;
};

bool isCrowded(const std::vector<Lifetime> &blocks) {
  size_t live = 0, conflictCount = 0;
  forEachEvent(blocks, [&](size_t, bool starts) {
    conflictCount += starts ? live : 0;
    live = starts ? live + 1 : live - 1;
  });
  return conflictCount > std::max(maxConflicts, maxConflictsPerBlock * blocks.size());
}

/// Gives each block the place of a dead one of the same size, or else a new place at the end.
ArenaLayout packBySize(const std::vector<Lifetime> &blocks) {
  ArenaLayout layout{.offsets = Exprs(blocks.size()), .bytes = 0, .lowerBound = 0};
  std::unordered_map<Expr, Exprs> vacancies;
  Expr live = 0;
  forEachEvent(blocks, [&](size_t block, bool starts) {
    const Expr &bytes = blocks[block].bytes;
    Exprs &places = vacancies[bytes];
    live = starts ? live + bytes : live - bytes;
    if (!starts)
      return places.push_back(layout.offsets[block]);
    if (places.empty())
      places.push_back(std::exchange(layout.bytes, layout.bytes + bytes));
    layout.offsets[block] = places.back();
    places.pop_back();
    if (typicalBytes(live) > typicalBytes(layout.lowerBound))
      layout.lowerBound = live;
  });
  return layout;
}

} // namespace

ArenaLayout packArena(const std::vector<Lifetime> &blocks) {
  return isCrowded(blocks) ? packBySize(blocks) : Packer(blocks).pack();
}

} // namespace modelc
