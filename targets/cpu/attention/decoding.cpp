#include "cpu/attention/decoding.h"

#include "cpu/loops/loops_common.h"
#include "cpu/loops/points.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

/// With more positions than this, tiles of queries take less time.
constexpr int64_t mostPositions = 6;
/// With this many keys to a row, packing them costs more than passing over them a few times.
constexpr int64_t fewestKeysPerRow = 8;
/// The most heads that a task takes at once. Each needs registers for its sums.
constexpr int64_t largestGroup = 8;
/// Those that hold an operand, and not a sum.
constexpr int spareRegisters = 4;

struct DecodingConfig {
  /// How many keys a task takes. It is not the threads' to decide, or they would change the result.
  int64_t keys = 0;

  bool operator==(const DecodingConfig &) const = default;
};

std::string toString(const DecodingConfig &config) {
  return fmt::format("decoding attention, {} keys", config.keys);
}

/// The rows, as a task for each point of `tasks` that takes every `member`.
struct Grouping {
  Exprs tasks;
  Expr member = axis("member", 1);
  /// Gives the attention's outer axes in terms of those.
  Bindings outer;
  Expr positions = 1;
};

Grouping groupRows(const GroupedAttention &attention) {
  Grouping grouping{.tasks = attention.heads};
  for (const Expr &row : attention.rows) {
    const bool isAlike = row.extent().isConstant() && grouping.member.extent().is(1) &&
                         !dependsOn(attention.firstKey, row) && !dependsOn(attention.endKey, row);
    int64_t size = isAlike ? largestGroup : 1;
    while (!(row.extent() % size).is(0))
      --size;
    const Expr task = grouping.tasks.emplace_back(axis(row.name() + "t", row.extent() / size));
    if (size > 1)
      grouping.member = axis("member", size);
    grouping.outer.bind(row, size > 1 ? task * size + grouping.member : task);
  }
  if (attention.rows.empty())
    return grouping;
  // With one position, the last rows are a group's heads. Few as they are, they take few passes.
  const Expr &last = attention.rows.back().extent();
  const bool hasFewKeys = provably(attention.key.extent() < fewestKeysPerRow * last);
  grouping.positions = hasFewKeys ? last : grouping.tasks.back().extent();
  return grouping;
}

/// For each row and split of the keys: the weighted values, the largest score and the total weight.
struct Partials {
  Value tensor;
  Expr splits;
  int64_t columns = 0;

  Expr offset(const Expr &row, const Expr &split) const {
    return (row * splits + split) * (columns + 2);
  }
};

/// The vector whose lane i is the sum of the lanes of vectors[i].
Expr sumsOfLanes(Exprs vectors) {
  while (vectors.size() > 1) {
    Exprs merged;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      std::array<Exprs, 2> byParity;
      for (const Expr &vector : {vectors[i], vectors[i + 1]})
        for (int lane = 0; lane < vector.lanes(); ++lane)
          byParity[lane % 2].push_back(extract(vector, lane));
      merged.push_back(pack(byParity[0]) + pack(byParity[1]));
    }
    vectors = std::move(merged);
  }
  return vectors.front();
}

class SplitBuilder {
public:
  SplitBuilder(const GroupedAttention &attention, const Grouping &grouping,
               const Partials &partials, DecodingConfig config, const Machine &machine)
      : attention(attention), grouping(grouping), partials(partials), config(config),
        machine(machine), lanes(machine.vectors.floatLanes()),
        members(*grouping.member.extent().asInteger()), vectorize(lanes, VectorStyle::Simd),
        b("decoding") {}

  Launch build() && {
    constexpr auto scratch = LocalBuffer::Space::Scratch;
    products = b.local("products", DType::Float32, members * lanes * lanes, scratch);
    weights = b.local("weights", DType::Float32, members * config.keys, scratch);
    const Expr cycles = min(attention.key.extent(), config.keys) * members *
                        (attention.feature.extent() + attention.column.extent()) / lanes;
    forEachInParallel(
        b, concat(extentsOf(grouping.tasks), {partials.splits}), cycles, [&](const Indices &at) {
          task = {grouping.tasks, {at.begin(), at.end() - 1}};
          split = at.back();
          first = b.let("first", max(inTask(attention.firstKey, 0), split * config.keys));
          const Expr end = min(inTask(attention.endKey, 0), (split + 1) * config.keys);
          count = b.let("count", max(end - first, 0));
          computeScores();
          b.loop("member", members, [&](const Expr &member) { computeWeights(member); });
          const int64_t vectors = divideCeil(partials.columns, lanes);
          const int64_t fitting =
              std::max<int64_t>((machine.vectors.registers - spareRegisters) / members, 1);
          const int64_t piece = divideCeil(vectors, divideCeil(vectors, fitting));
          for (int64_t start = 0; start < vectors; start += piece)
            mixValues(start, std::min(piece, vectors - start));
        });
    return b.finish(expandMath);
  }

private:
  Expr inTask(const Expr &e, const Expr &member) const {
    return task.with({grouping.member}, {member}).apply(grouping.outer.apply(e));
  }

  /// A vector along `along`, from its position `start` on.
  Expr vectorOf(const Expr &e, const Expr &along, int64_t start, const Expr &key) const {
    const Expr position = start + vectorize.lane();
    return vectorize(
        valueAt(e, {along, attention.key}, {position, key}, position < along.extent()));
  }

  Expr resultOffset(const Expr &member) const {
    return partials.offset(inTask(offsetAlong(attention.outerAxes()), member), split);
  }

  /// Fetches a row of the keys or values, which the hardware would do only up to a page's end.
  void prefetchRow(const Expr &element, const Expr &along, const Expr &key) {
    const Expr load = analyzeOperand(inTask(element, 0)).stored;
    const int64_t step = machine.caches.prefetching.strideBytes / byteSize(load.dtype());
    for (int64_t start = 0; start < *along.extent().asInteger(); start += step)
      b.prefetch(load.source(), valueAt(offsetOf(load), {along, attention.key}, {start, key}));
  }

  /// Each key gives a vector of partial sums, and a vector's worth of keys is then added up at
  /// once.
  void computeScores() {
    std::vector<Exprs> queries(members);
    for (int64_t m = 0; m < members; ++m)
      for (int64_t start = 0; start < *attention.feature.extent().asInteger(); start += lanes)
        queries[m].push_back(
            b.let("query", vectorOf(inTask(attention.query, m), attention.feature, start, 0)));
    b.loop("tile", ceilDiv(count, lanes), [&](const Expr &tile) {
      b.loop("key", min(lanes, count - tile * lanes), [&](const Expr &within) {
        const Expr key = first + tile * lanes + within;
        prefetchRow(attention.valueElement, attention.column, key);
        Stores sums;
        for (int64_t m = 0; m < members; ++m) {
          Expr sum;
          for (int64_t start = 0; const Expr &query : queries[m]) {
            const Expr term = query * vectorOf(inTask(attention.keyElement, 0), attention.feature,
                                               std::exchange(start, start + lanes), key);
            sum = sum.defined() ? sum + term : term;
          }
          sums.push_back({products, (m * lanes + within) * lanes, sum});
        }
        b.write(sums);
      });
      b.loop("member", members, [&](const Expr &member) { finishScores(member, tile * lanes); });
    });
  }

  void finishScores(const Expr &member, const Expr &start) {
    Exprs rows;
    for (int within = 0; within < lanes; ++within)
      rows.push_back(products.at((member * lanes + within) * lanes, lanes));
    const Expr sums = b.let("sums", sumsOfLanes(rows));
    const auto store = [&](const Expr &active) {
      const Expr score =
          valueAt(inTask(attention.score, member), {attention.key, attention.sum},
                  {first + start + vectorize.lane(), extract(sums, vectorize.lane())}, active);
      b.write({{weights, member * config.keys + start,
                vectorize(select(active, score, minusInfinity))}});
    };
    b.when(
        start + lanes <= count, [&] { store(true); },
        [&] { store(vectorize.lane() < count - start); });
  }

  /// Turns the scores into weights, relative to the largest.
  void computeWeights(const Expr &member) {
    const auto offset = [&](const Expr &tile) { return member * config.keys + tile * lanes; };
    const Expr tiles = ceilDiv(count, lanes);
    const Expr peaks = b.declare("peaks", splat(cast(DType::Float32, minusInfinity), lanes));
    b.loop("tile", tiles, [&](const Expr &tile) {
      b.assign({peaks}, {max(peaks, weights.at(offset(tile), lanes))});
    });
    const Expr peak = b.let("peak", combineLanes(Op::Max, peaks));
    const Expr totals = b.declare("totals", splat(cast(DType::Float32, 0), lanes));
    b.loop("tile", tiles, [&](const Expr &tile) {
      const Expr weight = b.let("weight", weightOf(weights.at(offset(tile), lanes), peak));
      b.write({{weights, offset(tile), weight}});
      b.assign({totals}, {totals + weight});
    });
    const Expr end = resultOffset(member) + partials.columns;
    b.write(
        {{partials.tensor, end, peak}, {partials.tensor, end + 1, combineLanes(Op::Add, totals)}});
  }

  /// Weights some vectors of each value.
  void mixValues(int64_t firstVector, int64_t vectors) {
    Exprs sums;
    for (int64_t i = 0; i < members * vectors; ++i)
      sums.push_back(b.declare("sum", splat(cast(DType::Float32, 0), lanes)));
    const auto startOf = [&](size_t i) { return (firstVector + (i % vectors)) * lanes; };
    b.loop("key", count, [&](const Expr &within) {
      if (firstVector == 0)
        prefetchRow(attention.keyElement, attention.feature, first + within + config.keys);
      Exprs updated;
      for (size_t i = 0; i < sums.size(); ++i)
        updated.push_back(sums[i] + weights.at(i / vectors * config.keys + within) *
                                        vectorOf(inTask(attention.valueElement, 0),
                                                 attention.column, startOf(i), first + within));
      b.assign(sums, updated);
    });
    for (size_t i = 0; i < sums.size(); ++i) {
      const Expr column = startOf(i) + vectorize.lane();
      b.write(vectorize(Stores{{partials.tensor, resultOffset(i / vectors) + column,
                                extract(sums[i], vectorize.lane()), column < partials.columns}}));
    }
  }

  const GroupedAttention &attention;
  const Grouping &grouping;
  const Partials &partials;
  DecodingConfig config;
  const Machine &machine;
  int lanes;
  int64_t members;
  Vectorizer vectorize;
  KernelBuilder b;
  Value products, weights;
  /// Of the current task: where it is, and the keys that it takes.
  Bindings task;
  Expr split, first, count;
};

/// Rescales each split's results to the row's largest score, and adds them up.
Loops combiningSplits(const GroupedAttention &attention, const Partials &partials) {
  const Expr split = axis("split", partials.splits);
  const auto part = [&](const Expr &position) {
    return partials.tensor.at(partials.offset(offsetAlong(attention.outerAxes()), split) +
                              position);
  };
  const Accumulator peak = Accumulator::of(Op::Max, part(partials.columns), "peak");
  const Expr share = weightOf(part(partials.columns), peak.variable);
  const Accumulator total = Accumulator::of(Op::Add, share * part(partials.columns + 1), "total");
  const Accumulator mixed = Accumulator::of(Op::Add, share * part(attention.column), "mixed");
  return {.axes = concat(attention.outerAxes(), {attention.column}),
          .reduced = {split},
          .reductions = {{peak}, {total, mixed}},
          .stores =
              storesAt(attention.epilogue, {attention.sum},
                       {attention.normalized(mixed.variable, peak.variable, total.variable)})};
}

} // namespace

Recipe decodingRecipe(const GroupedAttention &attention, OperandPacker &packer,
                      const ScheduleContext &context) {
  const Grouping grouping = groupRows(attention);
  const auto config = context.choose(preferring<DecodingConfig>({128}, {{64}, {256}}), "decoding");
  Shape rows = extentsOf(attention.outerAxes());
  if (!attention.rows.empty() && !rows.back().isConstant())
    rows.back() = min(rows.back(), mostPositions);
  Partials partials{.splits = ceilDiv(attention.key.extent(), config.keys),
                    .columns = *attention.column.extent().asInteger()};
  partials.tensor = packer.uninitialized(
      DType::Float32, {product(rows), partials.splits, partials.columns + 2}, "partial");
  const Machine &machine = context.machine;
  return {.schedule = toString(config),
          .build =
              [combining = combiningSplits(attention, partials), &machine](const Unaligned &) {
                return buildPoints(combining, lanesForPoints(combining, machine.vectors).front());
              },
          .preparations = packer.preparations(),
          .guard = grouping.positions <= mostPositions,
          .earlierStages = {[=, &machine](const Unaligned &) {
            return SplitBuilder(attention, grouping, partials, config, machine).build();
          }}};
}

} // namespace modelc::cpu
