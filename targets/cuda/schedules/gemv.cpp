#include "cuda/schedules/gemv.h"

#include "cuda/schedules/access.h"
#include "fusion/loop_analysis.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace modelc::cuda {
namespace {

/// More blocks would only repeat the prologue.
constexpr int64_t blocksPerProcessor = 4;
/// The loads of weights that a thread has in flight.
constexpr int64_t loadsInFlight = 8;

// For the cost model, which has not been fitted to timings.
constexpr double latencyCycles = 800;
/// Each of a multiprocessor's four schedulers issues for two of a block's warps.
constexpr double cyclesPerInstruction = 2;

/// The padding puts the runs of neighbouring threads into different banks.
int64_t pitchFor(int runLength) { return runLength > quad ? runLength + quad : runLength; }

class GemvBuilder {
public:
  GemvBuilder(KernelBuilder &b, const Expr &thread, const Gemv &gemv, const GemvConfig &config,
              const Unaligned &unaligned)
      : b(b), thread(thread), gemv(gemv), config(config), unaligned(unaligned),
        member(thread % config.team), pitch(pitchFor(gemv.runLength)),
        rounds(divideCeil(gemv.runCount(), config.team)),
        together(std::clamp<int64_t>(loadsInFlight / config.columns / std::ssize(gemv.products), 1,
                                     rounds)),
        input(b.local("input", DType::Float32, (gemv.runCount() + 1) * pitch,
                      LocalBuffer::Space::Shared)) {}

  Expr emit(const Machine &gpu, const KernelBuilder::Body &prologue) {
    const int64_t groups =
        divideCeil(gemv.columnCount(), threadsOfGemv / config.team * config.columns);
    const int64_t turns = divideCeil(groups, blocksPerProcessor * gpu.processors);
    const int64_t blocks = divideCeil(groups, turns);
    const Expr rows = gemv.products[0].rowCount(), task = b.tasks(blocks * rows);
    const Expr row = b.let("row", task % rows), block = b.let("block", task / rows);
    const auto firstColumnAt = [&](const Expr &turn) {
      const Expr team =
          (turn * blocks + block) * (threadsOfGemv / config.team) + thread / config.team;
      return b.let("team", team) * config.columns;
    };

    prefetch(firstColumnAt(0));
    if (prologue)
      prologue();
    stageInput(row);
    b.barrier();
    b.loop("turn", turns, [&](const Expr &turn) {
      const Expr firstColumn = firstColumnAt(turn);
      store(row, firstColumn, multiply(firstColumn));
    });
    return blocks * rows;
  }

private:
  /// By product, and then by column.
  using Sums = std::vector<Exprs>;

  /// A test would cost a branch, so a thread that is beyond the weights repeats their last run. It
  /// multiplies that by a run of zeros, which follows the input.
  std::pair<Expr, Expr> inside(size_t product, const Expr &column, const Expr &run) {
    return {b.let("column", min(column, gemv.products[product].columnCount() - 1)),
            b.let("run", min(run, gemv.runCount() - 1))};
  }

  void prefetch(const Expr &firstColumn) {
    for (size_t product = 0; product < gemv.integers.size(); ++product) {
      b.nest(
          "ahead", {config.columns, together},
          [&](const Indices &at) {
            const auto [column, run] =
                inside(product, firstColumn + at[0], at[1] * config.team + member);
            gemv.integers[product].prefetchRun(b, column, run);
          },
          LoopKind::Unrolled);
    }
  }

  void stageInput(const Expr &row) {
    const Matrix lhs = Matrix::lhsOf(gemv.products[0]);
    const int lanes = std::min(gemv.runLength, quad);
    const Expr vectors = lhs.depth() / lanes;
    b.write({{input, gemv.runCount() * pitch + thread, cast(DType::Float32, 0),
              thread < gemv.runLength}});
    b.loop("round", ceilDiv(vectors, threadsOfGemv), [&](const Expr &round) {
      const Expr vector = round * threadsOfGemv + thread, k = vector * lanes;
      b.when(vector < vectors, [&] {
        const Exprs elements = atEachLane(
            lanes, unaligned, [&](const Expr &lane) { return lhs.at(0, row, k + lane); });
        b.write({{input, k / gemv.runLength * pitch + k % gemv.runLength, pack(elements)}});
      });
    });
  }

  /// Starts to load a run of weights, and returns what multiplies it with as many floats.
  std::function<Expr(const Exprs &)> loadRun(size_t product, const Expr &ownColumn,
                                             const Expr &ownRun) {
    const auto [column, run] = inside(product, ownColumn, ownRun);
    if (gemv.unpacksWeights()) {
      const PackedIntegers &integers = gemv.integers[product];
      return std::bind_front(&PackedIntegers::dot, &integers, std::ref(b),
                             integers.loadRun(b, column, run), column, run);
    }
    const Matrix rhs = Matrix::rhsOf(gemv.products[product]);
    const Expr weights =
        b.let("weights", pack(atEachLane(gemv.runLength, unaligned, [&](const Expr &lane) {
                // Unlike an integer, a float may be infinite.
                return guarded(ownRun < gemv.runCount(),
                               rhs.at(0, column, run * gemv.runLength + lane), 0);
              })));
    return [weights](const Exprs &floats) {
      Expr total = floats[0] * extract(weights, 0);
      for (int lane = 1; lane < std::ssize(floats); ++lane)
        total = total + floats[lane] * extract(weights, lane);
      return total;
    };
  }

  Exprs inputsOf(const Expr &run) {
    const int lanes = std::min(gemv.runLength, quad);
    Exprs floats;
    for (int first = 0; first < gemv.runLength; first += lanes) {
      const Expr vector = b.let("floats", input.at(run * pitch + first, lanes));
      for (int lane = 0; lane < lanes; ++lane)
        floats.push_back(extract(vector, lane));
    }
    return floats;
  }

  Sums multiply(const Expr &firstColumn) {
    Sums sums(gemv.products.size());
    for (Exprs &own : sums)
      for (int64_t column = 0; column < config.columns; ++column)
        own.push_back(b.declare("sum", cast(DType::Float32, 0)));
    b.loop("rounds", divideCeil(rounds, together), [&](const Expr &outer) {
      const auto runAt = [&](int64_t inner) {
        return (outer * together + inner) * config.team + member;
      };
      std::vector<std::function<Expr(const Exprs &)>> dots;
      for (int64_t inner = 0; inner < together; ++inner)
        for (size_t product = 0; product < sums.size(); ++product)
          for (int64_t column = 0; column < config.columns; ++column)
            dots.push_back(loadRun(product, firstColumn + column, runAt(inner)));
      auto dot = dots.begin();
      for (int64_t inner = 0; inner < together; ++inner) {
        const Exprs floats = inputsOf(min(runAt(inner), gemv.runCount()));
        for (const Exprs &own : sums)
          for (const Expr &sum : own)
            b.assign({sum}, {sum + (*dot++)(floats)});
      }
    });
    for (const Exprs &own : sums)
      for (const Expr &sum : own)
        for (int mask = static_cast<int>(config.team) / 2; mask > 0; mask /= 2)
          b.assign({sum}, {sum + b.let("other", shuffleXor(sum, mask))});
    return sums;
  }

  /// Each of a team's first threads finishes one of its columns.
  void store(const Expr &row, const Expr &firstColumn, const Sums &sums) {
    const Expr column = firstColumn + member;
    for (size_t product = 0; product < sums.size(); ++product) {
      const Gemm &gemm = gemv.products[product];
      Expr own = sums[product][0];
      for (int64_t i = 1; i < config.columns; ++i)
        own = select(equal(member, i), sums[product][i], own);
      b.when((member < config.columns) & (column < gemm.columnCount()), [&] {
        b.write(gemm.epilogueAt(unflatten(row, extentsOf(gemm.rows)), column, b.let("sum", own)));
      });
    }
  }

  KernelBuilder &b;
  Expr thread;
  const Gemv &gemv;
  GemvConfig config;
  const Unaligned &unaligned;
  /// This thread's number in its team.
  Expr member;
  int64_t pitch;
  /// The runs that a thread takes of a column, and how many of them it loads at once.
  int64_t rounds;
  int64_t together;
  Value input;
};

} // namespace

Gemv::Gemv(std::vector<Gemm> given, Precision precision) : products(std::move(given)) {
  for (const Gemm &gemm : products)
    if (const std::optional<PackedIntegers> packed = PackedIntegers::of(gemm, precision))
      integers.push_back(*packed);
  if (integers.size() < products.size())
    integers.clear();
  runLength = unpacksWeights()
                  ? integers[0].runLength()
                  : lanesDividing(products[0].depth(), lanesFor({products[0].rhs}, {}, {}));
}

bool Gemv::takes(const Gemm &gemm) {
  return !gemm.isInteger() && gemm.batches.empty() && gemm.constantPartOfRhs() &&
         !loadedValues({gemm.rhs}).empty() && provably(gemm.depth() > 1);
}

int64_t Gemv::sharedBytesFor(const Gemm &gemm) {
  constexpr int shortestPaddedRun = 8;
  return divideCeil(*gemm.depth().asInteger(), shortestPaddedRun) * pitchFor(shortestPaddedRun) *
         byteSize(DType::Float32);
}

int64_t Gemv::columnCount() const {
  int64_t most = 0;
  for (const Gemm &gemm : products)
    most = std::max(most, *gemm.columnCount().asInteger());
  return most;
}

std::string toString(const GemvConfig &config) {
  return fmt::format("gemv, {} threads for {} of the columns", config.team, config.columns);
}

Candidates<GemvConfig> candidates(const Gemv &gemv, const Machine &gpu) {
  const double perWeight = gemv.unpacksWeights() ? 3 : 2;
  Candidates<GemvConfig> configs;
  for (int64_t team = warpSize; team >= quad; team /= 2) {
    for (int64_t columns = 1; columns * std::ssize(gemv.products) <= quad; columns *= 2) {
      const int64_t sums = columns * std::ssize(gemv.products);
      const int64_t rounds = divideCeil(gemv.runCount(), team);
      // A load from shared memory takes about as long as four other instructions.
      const double instructions = (rounds * gemv.runLength * ((sums * perWeight) + 1)) +
                                  (2.0 * sums * std::countr_zero<uint64_t>(team));
      const int64_t groups = divideCeil(
          divideCeil(gemv.columnCount(), threadsOfGemv / team * columns), gpu.processors);
      const int64_t waits =
          divideCeil(groups, blocksPerProcessor) * (1 + divideCeil(rounds * sums, loadsInFlight));
      configs.push_back({{team, columns},
                         (groups * instructions * cyclesPerInstruction) + (waits * latencyCycles)});
    }
  }
  return configs;
}

Expr emitGemv(KernelBuilder &b, const Expr &thread, const Gemv &gemv, const GemvConfig &config,
              const Machine &gpu, const Unaligned &unaligned, const KernelBuilder::Body &prologue) {
  return GemvBuilder(b, thread, gemv, config, unaligned).emit(gpu, prologue);
}

Launch buildGemv(const Gemv &gemv, const GemvConfig &config, const Machine &gpu,
                 const Unaligned &unaligned) {
  KernelBuilder b("gemv", VectorStyle::AlignedAccesses);
  emitGemv(b, b.threads(threadsOfGemv), gemv, config, gpu, unaligned, {});
  return b.finish();
}

Loops asDotProducts(const Gemm &gemm) {
  return coalesceAxes(
      {.axes = concat(gemm.batches, {gemm.column}, gemm.rows),
       .reduced = gemm.reduced,
       .reductions = {{Accumulator::of(Op::Add, gemm.lhs * gemm.rhs, gemm.sum.name())}},
       .stores = gemm.epilogue});
}

} // namespace modelc::cuda
