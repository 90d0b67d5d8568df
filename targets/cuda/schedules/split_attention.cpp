#include "cuda/schedules/split_attention.h"

#include "cuda/schedules/access.h"
#include "cuda/schedules/key_range.h"
#include "cuda/schedules/monoid.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace modelc::cuda {
namespace {

/// A tile has a key for each thread.
constexpr int64_t threads = 128, warps = threads / warpSize;
/// Each row takes five registers of a thread, and 2.5 kB of shared memory.
constexpr int64_t mostRows = 16, mostRowsWhenDecoding = 8;
constexpr int64_t blocksPerProcessor = 2;
/// More would take longer to merge than they save.
constexpr int64_t mostSplits = 32;
/// A loop of more multiplications is not unrolled.
constexpr int64_t mostUnrolledProducts = 512;

struct SplitConfig {
  int64_t rows;

  bool operator==(const SplitConfig &) const = default;
};

std::string toString(const SplitConfig &config) {
  return fmt::format("split attention, {} of the rows at a time", config.rows);
}

/// What the blocks share out.
struct Splitting {
  GroupedAttention attention;
  int64_t rows;
  /// Of rows, over all heads.
  Expr tiles;
  /// It does not follow the number of keys, so that each token has the same grid.
  Expr splits;
  /// For each block and row: its weighted values, and then a quad with its peak and total.
  Value ofBlocks;
};

int64_t quadsOf(const GroupedAttention &attention) {
  return divideCeil(*attention.column.extent().asInteger(), quad);
}

Expr real(double value) { return cast(DType::Float32, value); }

class SplitAttentionBuilder {
public:
  SplitAttentionBuilder(const Splitting &splitting, const Unaligned &unaligned)
      : splitting(splitting), attention(splitting.attention), unaligned(unaligned),
        rows(splitting.rows), depth(*attention.feature.extent().asInteger()),
        quads(quadsOf(attention)), across(std::max<int64_t>(std::bit_ceil<uint64_t>(quads), quad)),
        b("attention", VectorStyle::AlignedAccesses), thread(b.threads(threads)),
        queries(shared("queries", rows * depth)), weights(shared("weights", rows * threads)),
        ofRows(shared("ofRows", 2 * rows)), ofThreads(shared("ofThreads", rows * threads * quad)),
        sums(registers("sums", rows * quad)), peaks(registers("peaks", divideCeil(rows, warps))),
        totals(registers("totals", peaks.size())) {}

  Launch build() {
    const Expr task = b.tasks(splitting.tiles * splitting.splits);
    const Expr tilesOfHead = ceilDiv(pointCount(attention.rows), rows);
    tile = b.let("tile", task / splitting.splits);
    head = b.let("head", tile / tilesOfHead);
    firstRow = b.let("down", tile % tilesOfHead) * rows;
    const Expr split = b.let("split", task % splitting.splits);

    keys = keysOfRows(b, thread, rows, {attention.firstKey, attention.endKey},
                      std::bind_front(&SplitAttentionBuilder::rowAt, this));
    const Expr keyTiles = b.let("keyTiles", ceilDiv(max(keys.end - keys.first, 0), threads));
    const Expr share = b.let("share", max(ceilDiv(keyTiles, splitting.splits), 1));
    // Few keys leave the later splits nothing to do.
    const Expr busy = b.let("busy", clamp(ceilDiv(keyTiles, share), 1, splitting.splits));
    b.when(split < busy, [&] {
      start();
      b.loop("current", b.let("count", clamp(keyTiles - split * share, 0, share)),
             [&](const Expr &current) {
               const Expr firstKey =
                   b.let("firstKey", keys.first + (split * share + current) * threads);
               b.barrier();
               score(firstKey + thread);
               b.barrier();
               exponentiate();
               b.barrier();
               addValues(firstKey);
             });
      b.barrier();
      deposit();
      b.barrier();
      finish(split, busy);
    });
    return b.finish();
  }

private:
  /// A quad of a row's weighted values, with the row's peak and total.
  struct Part {
    Exprs weighted;
    Expr peak;
    Expr total;
  };

  Value shared(std::string_view name, const Expr &size) {
    return b.local(name, DType::Float32, size, LocalBuffer::Space::Shared);
  }
  Value registers(std::string_view name, const Expr &size) {
    return b.local(name, DType::Float32, size, LocalBuffer::Space::Registers);
  }
  void unrolled(const Expr &extent, const std::function<void(const Expr &)> &body) {
    b.loop("u", extent, body, LoopKind::Unrolled);
  }
  static LoopKind kindFor(int64_t products) {
    return products <= mostUnrolledProducts ? LoopKind::Unrolled : LoopKind::Serial;
  }

  /// The block's threads take turns at `count` items.
  void forEachItem(const Expr &count, const std::function<void(const Expr &)> &body) {
    b.loop("round", ceilDiv(count, threads), [&](const Expr &round) {
      const Expr item = b.let("item", round * threads + thread);
      b.when(item < count, [&] { body(item); });
    });
  }

  /// Each warp keeps the peak and total of every fourth row.
  void forEachRowOfWarp(const std::function<void(const Expr &, const Expr &)> &body) {
    unrolled(peaks.size(), [&](const Expr &own) {
      const Expr row = own * warps + thread / warpSize;
      b.when(row < rows, [&] { body(own, row); });
    });
  }

  /// Spare rows repeat the last.
  Bindings rowAt(const Expr &row) const {
    const Expr number = min(firstRow + row, max(pointCount(attention.rows) - 1, 0));
    return {attention.outerAxes(), concat(unflatten(head, extentsOf(attention.heads)),
                                          unflatten(number, extentsOf(attention.rows)))};
  }

  void start() {
    forEachItem(rows * depth, [&](const Expr &item) {
      const Bindings here = rowAt(item / depth).with({attention.feature}, {item % depth});
      b.write({{queries, item, here.apply(attention.query)}});
    });
    unrolled(sums.size(), [&](const Expr &i) { b.write({{sums, i, real(0)}}); });
    unrolled(peaks.size(), [&](const Expr &own) {
      b.write({{peaks, own, real(minusInfinity)}, {totals, own, real(0)}});
    });
  }

  /// Each thread multiplies its key with every query.
  void score(const Expr &key) {
    const Expr isInside = b.let("isInside", key < keys.end);
    const Value products = registers("products", rows);
    unrolled(rows, [&](const Expr &row) { b.write({{products, row, real(0)}}); });
    const int lanes = lanesDividing(depth, 2 * quad);
    const auto addVector = [&](const Expr &vector) {
      Exprs elements = atEachLane(lanes, unaligned, [&](const Expr &lane) {
        return rowAt(0)
            .with({attention.key, attention.feature}, {key, vector * lanes + lane})
            .apply(attention.keyElement, isInside);
      });
      const Expr loaded = b.let("key", pack(elements));
      unrolled(rows, [&](const Expr &row) {
        elements = atEachLane(lanes, {}, [&](const Expr &lane) {
          return queries.at(row * depth + vector * lanes + lane);
        });
        Expr sum = products.at(row);
        for (int lane = 0; lane < lanes; ++lane)
          sum = sum + elements[lane] * extract(loaded, lane);
        b.write({{products, row, sum}});
      });
    };
    b.loop("vector", depth / lanes, addVector, kindFor(rows * depth));

    unrolled(rows, [&](const Expr &row) {
      const Bindings here =
          rowAt(row).with({attention.key, attention.sum}, {key, products.at(row)});
      const Expr isVisible = b.let("isVisible", isInside & (key >= here.apply(attention.firstKey)) &
                                                    (key < here.apply(attention.endKey)));
      b.write({{weights, row * threads + thread,
                select(isVisible, here.apply(attention.score, isVisible), minusInfinity)}});
    });
  }

  Expr overWarp(Op combiner, const Expr &own) {
    const Expr all = b.declare("all", own);
    combineAcrossLanes(b, combiner, all, warpSize);
    return all;
  }

  /// Turns the scores into weights, and leaves in `ofRows` how much the earlier ones shrink.
  void exponentiate() {
    forEachRowOfWarp([&](const Expr &own, const Expr &row) {
      const Expr place = row * threads + thread % warpSize * quad;
      const Expr scores = b.let("scores", weights.at(place, quad));
      Expr largest = peaks.at(own), sum = real(0);
      for (int lane = 0; lane < quad; ++lane)
        largest = max(largest, extract(scores, lane));
      const Expr peak = overWarp(Op::Max, largest);
      Exprs shares;
      for (int lane = 0; lane < quad; ++lane)
        sum = sum + shares.emplace_back(b.let("weight", weightOf(extract(scores, lane), peak)));
      const Expr shrinking = b.let("shrinking", weightOf(peaks.at(own), peak));
      const Expr total = b.let("total", totals.at(own) * shrinking + overWarp(Op::Add, sum));
      b.write({{weights, place, pack(shares)},
               {ofRows, row, shrinking, equal(thread % warpSize, 0)},
               {peaks, own, peak},
               {totals, own, total}});
    });
  }

  /// Each thread takes a quad of the columns, and `across` of the keys.
  void addValues(const Expr &firstKey) {
    unrolled(rows, [&](const Expr &row) {
      const Expr shrinking = b.let("shrinking", ofRows.at(row));
      unrolled(quad, [&](const Expr &lane) {
        b.write({{sums, row * quad + lane, sums.at(row * quad + lane) * shrinking}});
      });
    });
    const auto addKeys = [&](const Expr &step) {
      const Expr first = thread / across * across + step * quad;
      Exprs values;
      for (int i = 0; i < quad; ++i)
        values.push_back(b.let("value", pack(valuesOf(firstKey + first + i))));
      unrolled(rows, [&](const Expr &row) {
        const Expr shares = b.let("weights", weights.at(row * threads + first, quad));
        for (int lane = 0; lane < quad; ++lane) {
          Expr sum = sums.at(row * quad + lane);
          for (int i = 0; i < quad; ++i)
            sum = sum + extract(shares, i) * extract(values[i], lane);
          b.write({{sums, row * quad + lane, sum}});
        }
      });
    };
    b.loop("step", across / quad, addKeys, kindFor(rows * across * quad));
  }

  Exprs valuesOf(const Expr &key) const {
    return atEachLane(quad, unaligned, [&](const Expr &lane) {
      const Expr column = thread % across * quad + lane;
      const Expr isInside = (key < keys.end) & isBelow(column, attention.column.extent(), quad);
      const Bindings here = rowAt(0).with({attention.key, attention.column}, {key, column});
      return select(isInside, here.apply(attention.valueElement, isInside), 0);
    });
  }

  void deposit() {
    unrolled(rows, [&](const Expr &row) {
      b.write({{ofThreads, (row * threads + thread) * quad, sums.at(row * quad, quad)}});
    });
    forEachRowOfWarp([&](const Expr &own, const Expr &row) {
      const Expr isFirst = equal(thread % warpSize, 0);
      b.write(
          {{ofRows, row, peaks.at(own), isFirst}, {ofRows, rows + row, totals.at(own), isFirst}});
    });
  }

  /// Adds up what the block's threads have of one quad.
  Part partOfBlock(const Expr &row, const Expr &number) {
    Part part{Exprs(quad, real(0)), ofRows.at(row), ofRows.at(rows + row)};
    for (Expr &sum : part.weighted)
      sum = b.declare("weighted", sum);
    unrolled(threads / across, [&](const Expr &group) {
      const Expr other =
          b.let("other", ofThreads.at((row * threads + group * across + number) * quad, quad));
      for (int lane = 0; lane < quad; ++lane)
        b.assign({part.weighted[lane]}, {part.weighted[lane] + extract(other, lane)});
    });
    return part;
  }

  Expr offsetOf(const Expr &split, const Expr &row, const Expr &number) const {
    return (((tile * splitting.splits + split) * rows + row) * (quads + 1) + number) * quad;
  }

  /// Merges the splits. Eight at a time, so that their loads are in flight together.
  Part partOfAll(const Expr &row, const Expr &number, const Expr &busy) {
    constexpr int together = 8;
    Part part{Exprs(quad), b.declare("peak", real(minusInfinity)), b.declare("total", real(0))};
    for (Expr &sum : part.weighted)
      sum = b.declare("weighted", real(0));
    b.nest("split", {ceilDiv(busy, together)}, [&](const Indices &outer) {
      unrolled(together, [&](const Expr &inner) {
        const Expr split = outer[0] * together + inner, isBusy = split < busy;
        const Value &all = splitting.ofBlocks;
        const Expr values = b.let("values", all.at(offsetOf(split, row, number), quad, isBusy));
        const Expr pair = b.let("pair", all.at(offsetOf(split, row, quads), 2, isBusy));
        const Expr other = select(isBusy, extract(pair, 0), minusInfinity);
        const Expr peak = b.let("peak", max(part.peak, other));
        const Expr kept = b.let("kept", weightOf(part.peak, peak));
        const Expr added = b.let("added", weightOf(other, peak));
        Exprs merged{peak, part.total * kept + extract(pair, 1) * added};
        for (int lane = 0; lane < quad; ++lane)
          merged.push_back(part.weighted[lane] * kept + extract(values, lane) * added);
        b.assign(concat({part.peak, part.total}, part.weighted), merged);
      });
    });
    return part;
  }

  void store(const Expr &row, const Expr &number, const Part &part) {
    Exprs results;
    for (const Expr &weighted : part.weighted)
      results.push_back(attention.normalized(weighted, part.peak, part.total));
    const Expr vector = b.let("results", pack(results));
    const Vectorizer vectorize(unaligned.empty() ? quad : 1, VectorStyle::AlignedAccesses);
    for (int first = 0; first < quad; first += vectorize.lanes()) {
      const Expr lane = first + vectorize.lane(), column = number * quad + lane;
      const Bindings here =
          rowAt(row).with({attention.column, attention.sum}, {column, extract(vector, lane)});
      b.write(vectorize(
          here.apply(attention.epilogue, isBelow(column, attention.column.extent(), quad))));
    }
  }

  void finish(const Expr &split, const Expr &busy) {
    const Expr items = min(rows, pointCount(attention.rows) - firstRow) * quads;
    const auto alone = [&] {
      forEachItem(items, [&](const Expr &item) {
        store(item / quads, item % quads, partOfBlock(item / quads, item % quads));
      });
    };
    b.when(splitting.splits.is(1) ? true : equal(busy, 1), alone, [&] {
      forEachItem(items, [&](const Expr &item) {
        const Expr row = item / quads, number = item % quads;
        const Part part = partOfBlock(row, number);
        b.write({{splitting.ofBlocks, offsetOf(split, row, number), pack(part.weighted)},
                 {splitting.ofBlocks, offsetOf(split, row, quads), pack({part.peak, part.total}),
                  equal(number, 0)}});
      });
      const Value arrivals = b.local("arrivals", DType::UInt32, splitting.ofBlocks.shape()[0],
                                     LocalBuffer::Space::Counters);
      b.when(b.call({"arrivesLast", {{arrivals, tile, true}}, {busy}}, "isLast", DType::Bool), [&] {
        forEachItem(items, [&](const Expr &item) {
          store(item / quads, item % quads, partOfAll(item / quads, item % quads, busy));
        });
      });
    });
  }

  const Splitting &splitting;
  const GroupedAttention &attention;
  const Unaligned &unaligned;
  int64_t rows;
  int64_t depth;
  /// The quads of a row of the values, and the threads that take one each: a power of two.
  int64_t quads;
  int64_t across;
  KernelBuilder b;
  Expr thread;
  /// In shared memory.
  Value queries, weights, ofRows, ofThreads;
  /// In registers.
  Value sums, peaks, totals;
  Expr tile, head, firstRow;
  KeyRange keys;
};

} // namespace

Recipe splitAttentionRecipe(const GroupedAttention &attention, bool decodes,
                            const ScheduleContext &context, OperandPacker &packer) {
  const Expr rowCount = pointCount(attention.rows);
  const int64_t usual = std::max<int64_t>(typicalValue(rowCount, decodes ? 1 : assumed::extent), 1);
  const int64_t most = decodes ? mostRowsWhenDecoding : mostRows;
  const SplitConfig even{divideCeil(usual, divideCeil(usual, most))};
  const SplitConfig config =
      context.choose(preferring(even, {{divideCeil(even.rows, 2)}, {divideCeil(even.rows, 4)}}),
                     decodes ? "decoding" : "");

  const int64_t mostBlocks = blocksPerProcessor * context.machine.processors;
  const Expr tiles = pointCount(attention.heads) * ceilDiv(rowCount, config.rows);
  const int64_t useful =
      std::clamp<int64_t>(divideCeil(attention.key.extent().bounds().max, threads), 1, mostSplits);
  const Splitting splitting{
      attention, config.rows, tiles, clamp(mostBlocks / max(tiles, 1), 1, useful),
      packer.uninitialized(DType::Float32,
                           {std::min(mostBlocks, (tiles * useful).bounds().max), config.rows,
                            (quadsOf(attention) + 1) * quad},
                           "partial")};
  return {toString(config), [splitting](const Unaligned &unaligned) {
            return SplitAttentionBuilder(splitting, unaligned).build();
          }};
}

} // namespace modelc::cuda
