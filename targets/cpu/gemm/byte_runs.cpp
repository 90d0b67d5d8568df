#include "cpu/gemm/byte_runs.h"

#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/run_packing.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/shape.h"
#include "schedule/zero_points.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <cstring>

namespace modelc::cpu {
namespace {

/// The operands are laid out as for an instruction that takes four bytes.
constexpr DotInstruction quads{"byte quads", DType::UInt8, DType::Int8, DType::Int32, 4};
/// In a wider panel, more groups would have some unsafe sum.
constexpr int vectorsPerTile = 2;
/// For a broadcast, a product and the ones that widen it.
constexpr int spareRegisters = 3;
/// The instructions for one group and one vector of sums, if both operands are widened.
constexpr double costOfWidening = 4.2;
/// Split groups and the padding of runs may enlarge the weights this much.
constexpr double mostGrowth = 1.15;
/// How many groups are packed on trial, with each length of run.
constexpr int64_t sampledGroups = 2048;

struct RunLength {
  /// In groups. 0 stands for widening instead.
  int groups = 0;
};

std::string toString(const RunLength &length) {
  return length.groups == 0 ? "widened" : fmt::format("runs of {}", length.groups);
}

/// Panels of quads, cut into the stretches that the innermost loop over K covers.
struct Stretches {
  std::span<const int8_t> bytes;
  int64_t groupBytes;
  int64_t groups;

  int64_t count() const { return bytes.size() / (groups * groupBytes); }
  void pack(int64_t stretch, int length, PackedRuns &runs) const {
    runs.add(bytes.subspan(stretch * groups * groupBytes, groups * groupBytes), groupBytes, length);
  }
};

/// A run of n takes n multiplications and n - 1 additions, and two instructions to widen.
Candidates<RunLength> candidates(const Stretches &stretches) {
  const int64_t samples = std::min(divideCeil(sampledGroups, stretches.groups), stretches.count());
  Candidates<RunLength> lengths{{{}, costOfWidening}};
  for (const int length : {1, 2, 3, 4, 6, 8}) {
    PackedRuns runs;
    for (int64_t i = 0; i < samples; ++i)
      stretches.pack(i * stretches.count() / samples, length, runs);
    const double growth = static_cast<double>(runs.places.size()) / (samples * stretches.groups);
    if (growth > mostGrowth)
      break;
    lengths.push_back({{length}, growth * ((2 * length) + 1) / length});
  }
  return lengths;
}

struct Runs {
  int length;
  /// [run, group, column, neighbour].
  Value weights;
  /// [run, group]: where in a stretch of the left operand that group's bytes are.
  Value offsets;
  /// The first run of each stretch, and then the end.
  Value starts;
};

Runs packRuns(const Stretches &stretches, int length) {
  PackedRuns runs;
  std::vector<int64_t> starts{0};
  for (int64_t i = 0; i < stretches.count(); ++i) {
    stretches.pack(i, length, runs);
    starts.push_back(runs.places.size() / length);
  }
  Tensor weights(DType::Int8, {std::ssize(runs.weights)});
  std::memcpy(weights.mutableBytes().data(), runs.weights.data(), runs.weights.size());
  for (int64_t &place : runs.places)
    place *= quads.groupSize;
  return {length,
          {"weights", weights},
          {"offsets", Tensor::ofIntegers(DType::UInt16, {std::ssize(runs.places)}, runs.places)},
          {"starts", Tensor::ofIntegers(DType::Int64, {std::ssize(starts)}, starts)}};
}

class ByteRuns final : public Tiles {
public:
  ByteRuns(KernelBuilder &b, const PlainGemm &problem, Runs given, Tile tile,
           const Machine &machine)
      : Tiles(b, problem.gemm, tile), kLoops(problem.kLoops()), runs(std::move(given)),
        caches(machine.caches), groupBytes(tile.width() * quads.groupSize) {
    const int bothSums = 2 * tile.rows * tile.vectors;
    if (runs.length > 1 && bothSums + tile.vectors + spareRegisters > machine.vectors.registers)
      parked = b.local("sums", DType::Int32, bothSums * tile.lanes, LocalBuffer::Space::Scratch);
  }

private:
  Expr cyclesToAccumulate() const override {
    return product(kLoops.extents) * tile.rows * tile.vectors;
  }

  Exprs accumulate(const Place &place, const std::vector<Indices> &rows) override {
    const Exprs rowStarts = startsOf(rows);
    const auto startOf = [&](const Expr &stretch) {
      return b.let("start", cast(DType::Index, runs.starts.at(stretch)));
    };
    const Shape taps(kLoops.extents.begin(), kLoops.extents.end() - 1);
    const Expr panel = flatten(place.batch, extentsOf(gemm.batches)) * panelCount() + place.panel;
    const Expr first = startOf(panel * product(taps)), end = startOf((panel + 1) * product(taps));
    const Exprs zeros(rows.size() * tile.vectors, splat(cast(DType::Int32, 0), tile.lanes));
    Exprs sums;
    for (const Expr &zero : zeros)
      sums.push_back(b.declare("sum", zero));
    setSumsBefore(first, sums, zeros);
    b.nest("tap", taps, [&](const Indices &tap) {
      const Expr stretch = panel * product(taps) + flatten(tap, taps), start = startOf(stretch);
      b.loop("run", b.let("runs", startOf(stretch + 1) - start), [&](const Expr &index) {
        prefetch(place, first, end, start + index);
        addRun(sums, rowStarts, kLoops.lhsOffset(tap), start + index);
      });
    });
    b.assign(sums, sumsBefore(end, sums));
    return sums;
  }

  void addRun(const Exprs &sums, const Exprs &rowStarts, const Expr &tapOffset, const Expr &run) {
    Exprs pairs;
    for (size_t i = 0; i < sums.size(); ++i)
      pairs.push_back(b.declare("pairs", splat(cast(DType::Int16, 0), 2 * tile.lanes)));
    for (int step = 0; step < runs.length; ++step) {
      const Expr group = run * runs.length + step;
      const Expr offset = tapOffset + b.let("offset", cast(DType::Index, runs.offsets.at(group)));
      const int vectorBytes = groupBytes / tile.vectors;
      Exprs updated;
      for (const Expr &rowStart : rowStarts)
        for (int v = 0; v < tile.vectors; ++v)
          updated.push_back(
              dot(pairs[updated.size()], gemm.lhs.source().at(rowStart + offset, quads.groupSize),
                  runs.weights.at(group * groupBytes + v * vectorBytes, vectorBytes)));
      if (runs.length == 1)
        pairs = updated;
      else
        b.assign(pairs, updated);
    }
    Exprs wide = sumsBefore(run, sums);
    for (size_t i = 0; i < sums.size(); ++i)
      wide[i] = dot(wide[i], splat(cast(DType::Int16, 1), 2), pairs[i]);
    setSumsBefore(run + 1, sums, wide);
  }

  /// Parked sums change places at each run. At one address, LLVM would make registers of them, and
  /// then spill the wrong ones.
  Expr parkingOf(const Expr &run, size_t sum) const {
    return (run % 2 * (tile.rows * tile.vectors) + sum) * tile.lanes;
  }

  Exprs sumsBefore(const Expr &run, Exprs sums) const {
    for (size_t i = 0; parked.defined() && i < sums.size(); ++i)
      sums[i] = parked.at(parkingOf(run, i), tile.lanes);
    return sums;
  }

  void setSumsBefore(const Expr &run, const Exprs &sums, const Exprs &values) {
    if (!parked.defined())
      return b.assign(sums, values);
    for (size_t i = 0; i < sums.size(); ++i)
      b.write({{parked, parkingOf(run, i), values[i]}});
  }

  /// The panel has the runs from `first` to `end`.
  void prefetch(const Place &place, const Expr &first, const Expr &end, const Expr &run) {
    const int64_t runBytes = runs.length * groupBytes;
    if (!place.prefetchPart.defined())
      return;
    if (tile.rows == 1)
      prefetchStretch(b, runs.weights, run * runBytes + caches.prefetching.aheadBytes, runBytes,
                      caches.prefetching);
    else
      prefetchNextPanel(place, runs.weights, end * runBytes, {end - first, runBytes}, run - first,
                        caches);
  }

  KLoops kLoops;
  Runs runs;
  Caches caches;
  int groupBytes;
  /// If defined, the sums of 32 bits wait here, since those of 16 fill the registers.
  Value parked;
};

bool suitsRuns(const Gemm &gemm, const Machine &machine) {
  const DotInstruction *best = machine.dotFor({0, UINT8_MAX}, {INT8_MIN, INT8_MAX}, 1);
  return gemm.isInteger() && best->sum == DType::Int16 && !machine.sharesWeights &&
         gemm.constantPartOfRhs() && analyzeOperand(gemm.rhs).bits() == 8 &&
         (gemm.depth() <= UINT16_MAX).is(1) && canFoldZeroPoints(gemm, quads.lhs, quads.rhs);
}

} // namespace

std::optional<Tilings> byteRunTilings(const Product &product, std::optional<Tile> given,
                                      OperandPacker &packer, const ScheduleContext &context) {
  const Machine &machine = context.machine;
  if (!suitsRuns(asGemm(product).value(), machine))
    return std::nullopt;
  OperandPacker trial = packer;
  const PlainGemm problem(product, quads, machine, trial);
  if (!problem.gemm.hasByteWeights())
    return std::nullopt;
  const Tile shape = given.value_or(Tile{1, vectorsPerTile, machine.vectors.floatLanes()});
  const Tensor panels = *problem.packRhs(shape, trial).value.constant();
  const Stretches stretches{
      {reinterpret_cast<const int8_t *>(panels.bytes().data()), panels.bytes().size()},
      shape.width() * quads.groupSize,
      *problem.kLoops().extents.back().asInteger()};
  if (stretches.count() == 0)
    return std::nullopt;
  const RunLength length = context.choose(candidates(stretches), "runs");
  if (length.groups == 0)
    return std::nullopt;

  // The tiles allow for the broadcast. A product needs a register too. So do the ones, unless runs
  // are longer: those are widened at their end, when the registers of the weights are free.
  VectorUnit unit = machine.vectors;
  unit.registers -= length.groups == 1 ? 2 : 1;
  Candidates<Tile> tiles = problem.tiles(unit);
  std::erase_if(tiles, [&](const auto &tile) { return tile.config.vectors != vectorsPerTile; });
  const Tile tile = given ? *given : context.choose(tiles, toString(length));
  const Runs runs = packRuns(stretches, length.groups);
  packer = std::move(trial);
  const auto tiling = [&](Tile own, const Expr &guard) {
    return Tiling{.schedule = fmt::format("integer gemm {}, {}", toString(own), toString(length)),
                  .kernelName = kernelName(product, problem.gemm),
                  .tile = own,
                  .guard = guard,
                  .makeTiles = [=, &machine](KernelBuilder &b) {
                    return std::make_unique<ByteRuns>(b, problem, runs, own, machine);
                  }};
  };
  return Tilings{tiling(tile.oneRow(), problem.isOneRow()), tiling(tile, true)};
}

} // namespace modelc::cpu
