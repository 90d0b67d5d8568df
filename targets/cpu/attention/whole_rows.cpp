#include "cpu/attention/whole_rows.h"

#include "cpu/gemm/microkernel.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/rows.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <numeric>

namespace modelc::cpu {
namespace {

/// Enough that a panel of keys or values, once fetched, serves several tiles.
constexpr int64_t fewestRowsPerBlock = 24;

struct AttentionConfig {
  Tile scores;
  Tile output;
  /// How many a task takes: a multiple of both tiles' rows.
  int64_t blockRows = 1;

  bool operator==(const AttentionConfig &) const = default;
};

std::string toString(const AttentionConfig &config) {
  return fmt::format("attention {} then {}, blocks of {}", toString(config.scores),
                     toString(config.output), config.blockRows);
}

Candidates<AttentionConfig> candidates(const PlainGemm &scores, const PlainGemm &output,
                                       const Machine &machine) {
  const Tile first = cheapest(scores.tiles(machine.vectors)).config;
  const Tile second = cheapest(output.tiles(machine.vectors)).config;
  const auto withRows = [&](int64_t fewest) {
    return AttentionConfig{first, second, alignTo(fewest, std::lcm(first.rows, second.rows))};
  };
  return preferring(withRows(fewestRowsPerBlock),
                    {withRows(fewestRowsPerBlock / 2), withRows(fewestRowsPerBlock * 2)});
}

/// An Attention with its operands ready.
struct PreparedAttention {
  Attention parts;
  PlainGemm scores;
  PlainGemm output;
  Panels keys;
  Panels values;
};

class AttentionBuilder {
public:
  AttentionBuilder(PreparedAttention attention, AttentionConfig config, const Machine &machine)
      : attention(std::move(attention)), config(config), machine(machine), b("attention") {}

  Launch build() && {
    auto &[parts, scores, output, keys, values] = attention;
    const int64_t blockRows = config.blockRows;
    const Expr rows = output.gemm.rowCount(), depth = output.gemm.depth();
    const Expr length = pointCount(parts.softmax.reduced);
    block = b.local("scores", DType::Float32, blockRows * length, LocalBuffer::Space::Scratch);
    const DType type = output.instruction.lhs;
    probabilities = type == DType::Float32 ? block
                                           : b.local("probabilities", type, blockRows * depth,
                                                     LocalBuffer::Space::Scratch);
    const Expr cycles = blockRows * length * (scores.gemm.depth() + output.gemm.columnCount()) /
                        machine.vectors.floatLanes();

    forEachInParallel(
        b, {output.gemm.batchCount(), ceilDiv(rows, blockRows)}, cycles, [&](const Indices &at) {
          const Expr &head = at[0], &blockNumber = at[1];
          const Expr first = head * rows + blockNumber * blockRows;
          blockStart = first * length;
          storeToBlock(scores.gemm.epilogue.front());
          emitTiles(scores, keys, config.scores, head, blockNumber);

          b.loop("row", min(blockRows, rows - blockNumber * blockRows), [&](const Expr &row) {
            const Loops softmax = softmaxInBlock(row * (depth - length));
            emitRow(b, softmax, unflatten(b.let("row", first + row), extentsOf(softmax.axes)),
                    lanesForRows(softmax, machine.vectors));
            b.loop("padding", depth - length, [&](const Expr &i) {
              b.write({{probabilities, row * depth + length + i, cast(type, 0)}});
            });
          });

          output.gemm.lhs = probabilities.at(offsetOf(output.gemm.lhs) - first * depth);
          emitTiles(output, values, config.output, head, blockNumber);
        });
    return b.finish(expandMath);
  }

private:
  void storeToBlock(Store &store) const {
    store.buffer = block;
    store.offset = store.offset - blockStart;
  }

  /// In float32 it works in place: each probability overwrites its score once that is no longer
  /// needed. Rounded ones move along by the `padding` of the rows before.
  Loops softmaxInBlock(const Expr &padding) const {
    Loops softmax = attention.parts.softmax;
    softmax.change([&](const Expr &expression) {
      return rewriteLoads(expression, [&](const Expr &e) {
        const bool isScore = e.source() == attention.parts.scoreTensor();
        return isScore ? block.at(offsetOf(e) - blockStart, 1, predicateOf(e)) : e;
      });
    });
    Store &store = softmax.innerStores.front();
    store = {probabilities, store.offset - blockStart + padding,
             cast(probabilities.dtype(), store.value), store.predicate};
    return softmax;
  }

  void emitTiles(const PlainGemm &problem, const Panels &panels, Tile shape, const Expr &head,
                 const Expr &blockNumber) {
    Microkernel tiles(b, problem, panels, shape, machine);
    const Indices batch = unflatten(head, extentsOf(problem.gemm.batches));
    const Expr tilesPerBlock = config.blockRows / shape.rows, first = blockNumber * tilesPerBlock;
    b.loop("panel", tiles.panelCount(), [&](const Expr &panel) {
      b.loop("tile", min(tilesPerBlock, tiles.tileCount() - first),
             [&](const Expr &tile) { tiles.emit({batch, first + tile, panel}); });
    });
  }

  PreparedAttention attention;
  AttentionConfig config;
  const Machine &machine;
  KernelBuilder b;
  /// The scores of the task's rows, and where they would start among all scores.
  Value block;
  Expr blockStart;
  Value probabilities;
};

/// Scores and probabilities of a half type are still rounded to it, but the scratch holds them
/// widened.
Attention passingFloat32(FusedKernel kernel) {
  Attention &attention = *kernel.as<Attention>();
  Retyping widened;
  for (const Value &value : {attention.scoreTensor(), attention.probabilities()})
    if (value.dtype() != DType::Float32)
      widened.try_emplace(value, value.name(), DType::Float32, value.shape());
  kernel.retype(widened);
  Expr &lhs = attention.output.lhs;
  while (lhs.op() == Op::Cast)
    lhs = Expr(lhs.operand(0));
  return attention;
}

/// Describes the probabilities as the instruction takes them: rounded, and in rows of whole groups.
PlainGemm outputProblem(Product output, const Machine &machine, OperandPacker &packer) {
  const DotInstruction instruction = instructionFor(output, machine);
  if (instruction.groupSize > 1) {
    const Expr key = output.reduced.front();
    const Expr &length = key.extent();
    const Expr padded = axis("padded", roundUp(length, instruction.groupSize));
    const Value rounded("probabilities", instruction.lhs, {padded.extent()});
    const Gemm gemm = asGemm(output).value();
    output.reduced = {padded};
    output.lhs =
        cast(DType::Float32, rounded.at(offsetAlong(concat(gemm.batches, gemm.rows, {padded}))));
    output.rhs = guarded(padded < length, substitute(output.rhs, {key}, {padded}), 0);
  }
  return {output, instruction, machine, packer};
}

} // namespace

Recipes wholeRowRecipes(const FusedKernel &kernel, OperandPacker &packer,
                        const ScheduleContext &context) {
  const Attention parts = passingFloat32(kernel);
  const PlainGemm scores(parts.scores, context.machine, packer);
  const PlainGemm output = outputProblem(parts.output, context.machine, packer);
  const AttentionConfig chosen = context.choose(candidates(scores, output, context.machine));
  const PreparedAttention attention{parts, scores, output, scores.packRhs(chosen.scores, packer),
                                    output.packRhs(chosen.output, packer)};

  const auto recipe = [&](const AttentionConfig &config, const Expr &guard) {
    const auto builder = [attention, config, &machine = context.machine](const Unaligned &) {
      return AttentionBuilder(attention, config, machine).build();
    };
    return Recipe{toString(config), builder, packer.preparations(), guard};
  };
  return {recipe({chosen.scores.oneRow(), chosen.output.oneRow(), 1}, output.isOneRow()),
          recipe(chosen, true)};
}

} // namespace modelc::cpu
