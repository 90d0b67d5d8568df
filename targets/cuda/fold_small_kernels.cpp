#include "cuda/schedules/gemv.h"
#include "cuda/schedules/monoid.h"
#include "fusion/arguments.h"
#include "fusion/loop_analysis.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/uses.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"

#include <algorithm>
#include <ranges>
#include <span>

namespace modelc::cuda {
namespace {

// One block does this much in about the time that a launch takes.
constexpr int64_t mostSmallPoints = 1 << 14;
constexpr int64_t mostSmallWeights = 1 << 16;
constexpr int64_t mostSerialSteps = 64;

/// Queries, keys and values.
constexpr size_t mostProducts = 3;
/// Of a prologue, and of a tail, which may rotate the queries and keys and update two caches.
constexpr size_t mostBefore = 4, mostAfter = 10;
/// What the parts themselves take of shared memory.
constexpr int64_t reservedBytes = 4 << 10;

/// The kernels in [begin, end) of a list.
struct Span {
  size_t begin;
  size_t end;
  /// It has no parts yet.
  Sequence sequence;
  /// The main parts among them.
  size_t mainBegin = begin;
  size_t mainEnd = end;
};

class SequenceFinder {
public:
  SequenceFinder(const FusedProgram &program, const Machine &gpu)
      : uses(program), gpu(gpu), hasStates(!program.states.empty()) {}

  bool foldWithin(FusedNodes &list) {
    nodes = list;
    // Prologues come first, since a tail makes the blocks wait for each other.
    std::vector<Span> spans;
    for (size_t next = 0; next < nodes.size();) {
      std::optional<Span> span = poolingAt(next);
      if (!span)
        span = gemvAt(next, spans.empty() ? 0 : spans.back().end);
      next = span ? spans.emplace_back(*span).end : next + 1;
    }
    for (size_t i = 0; i < spans.size(); ++i)
      addTail(spans[i], i + 1 < spans.size() ? spans[i + 1].begin : nodes.size());

    KernelSet absorbed;
    for (const Span &span : spans) {
      if (span.end - span.begin == 1)
        continue;
      FusedKernel whole = kernelOf(span);
      for (size_t i = span.begin + 1; i < span.end; ++i)
        absorbed.insert(kernelAt(i));
      nodes[span.begin] = std::move(whole);
    }
    return eraseKernels(list, absorbed);
  }

private:
  const FusedKernel *kernelAt(size_t position) const {
    const auto *kernel =
        position < nodes.size() ? std::get_if<FusedKernel>(&nodes[position]) : nullptr;
    return kernel && !kernel->isEmpty() ? kernel : nullptr;
  }

  template <class Work> const Work *workAt(size_t position) const {
    return kernelAt(position) ? kernelAt(position)->as<Work>() : nullptr;
  }

  FusedKernel kernelOf(const Span &span) const {
    Sequence sequence = span.sequence;
    Origins origins;
    for (size_t i = span.begin; i < span.end; ++i) {
      std::vector<FusedKernel> &list = i < span.mainBegin ? sequence.prologue
                                       : i < span.mainEnd ? sequence.main
                                                          : sequence.tail;
      mergeOrigins(origins, list.emplace_back(*kernelAt(i)).origins);
    }
    return {std::move(sequence), std::move(origins)};
  }

  bool hasRoomForArguments(size_t begin, size_t end) const {
    size_t arguments = 0;
    for (size_t i = begin; i < end; ++i)
      arguments += argumentsFor(*kernelAt(i));
    return arguments <= mostTensorArguments;
  }

  /// The dimensions that are 1 where a product by weights has one row, if that is to be expected.
  std::optional<Exprs> unitDimensionsAt(size_t position) const {
    const auto *multiplying = workAt<Product>(position);
    if (!multiplying || !multipliesByWeights(*multiplying))
      return std::nullopt;
    const Gemm gemm = asGemm(*multiplying).value();
    const Expr rows = gemm.rowCount();
    Exprs dimensions = collect({rows}, Op::Symbol);
    // A batch of sentences has one row only when it is decoded.
    const bool isLikely =
        dimensions.size() <= 1 || hasStates || analyzeOperand(gemm.rhs).isQuantized;
    if (!Gemv::takes(gemm) || gemm.columnCount().is(1) || rows != product(dimensions) ||
        rows.isMeasured() || equal(rows, 1).is(0) || statedValue(rows).value_or(isLikely) != 1)
      return std::nullopt;
    return dimensions;
  }

  bool isSmallAt(size_t position, const Sequence &sequence) const {
    const auto *loops = workAt<Loops>(position);
    if (!loops)
      return false;
    const Expr steps = sequence.whenSmall(pointCount(loops->reduced));
    const Expr points = sequence.whenSmall(pointCount(loops->axes)) * steps;
    return points.isConstant() && provably((points > 0) & (points <= mostSmallPoints)) &&
           (provably(steps <= mostSerialSteps) || isMergeable(coalesceAxes(*loops)));
  }

  /// A pooling, and the small products that follow it, as in squeeze-and-excite.
  std::optional<Span> poolingAt(size_t position) const {
    const auto *pooling = workAt<Loops>(position);
    const std::optional<Exprs> dimensions = pooling ? unitDimensionsAt(position + 1) : std::nullopt;
    if (!dimensions || pooling->reductions.size() != 1 || !pooling->innerStores.empty() ||
        !isMergeable(coalesceAxes(*pooling)))
      return std::nullopt;
    Span span{position, position + 1, {.unitDimensions = *dimensions}};
    const auto isSmallProduct = [&](const Product &small) {
      return provably(span.sequence.whenSmall(pointCount(concat(small.axes, small.reduced))) <=
                      mostSmallWeights);
    };
    const Expr results = span.sequence.whenSmall(pointCount(pooling->axes));
    while (results.isConstant() && !results.is(0) && span.end < position + mostProducts &&
           unitDimensionsAt(span.end) == dimensions && isSmallProduct(*workAt<Product>(span.end)) &&
           hasRoomForArguments(span.begin, span.end + 1))
      ++span.end;
    return span.end > position + 1 ? std::optional(span) : std::nullopt;
  }

  /// Products of one row, and their prologue, which starts no earlier than `earliest`.
  std::optional<Span> gemvAt(size_t position, size_t earliest) const {
    const std::optional<Exprs> dimensions = unitDimensionsAt(position);
    if (!dimensions)
      return std::nullopt;
    const Product &first = *workAt<Product>(position);
    int64_t room = gpu.caches.localBytes - reservedBytes - Gemv::sharedBytesFor(*asGemm(first));
    if (room < 0)
      return std::nullopt;

    Span span{position, position + 1, {.unitDimensions = *dimensions}};
    const auto mayPrecedeNext = [&](size_t earlier) {
      return canBeSiblings(*workAt<Product>(earlier), *workAt<Product>(span.end));
    };
    while (span.end < position + mostProducts && unitDimensionsAt(span.end) == dimensions &&
           workAt<Product>(span.end)->precision == first.precision &&
           std::ranges::all_of(std::views::iota(position, span.end), mayPrecedeNext) &&
           hasRoomForArguments(span.begin, span.end + 1))
      ++span.end;
    while (span.begin > earliest && position - span.begin < mostBefore &&
           isSmallAt(span.begin - 1, span.sequence) &&
           hasRoomForArguments(span.begin - 1, span.end) &&
           keepsResults(span.begin - 1, span, room))
      --span.begin;
    span.mainEnd = span.end;
    return span;
  }

  /// Whether a kernel just before the span has results that only the span reads. If so, takes them
  /// from the `room` in shared memory.
  bool keepsResults(size_t position, const Span &span, int64_t &room) const {
    for (const Value &result : kernelAt(position)->writes()) {
      int64_t count = std::ranges::count(kernelAt(position)->writes(), result);
      for (size_t i = span.begin; i < span.end; ++i)
        count += std::ranges::count(kernelAt(i)->reads(), result);
      const std::optional<int64_t> bytes = span.sequence.whenSmall(result.bytes()).asInteger();
      if (count != uses.count(result) || !bytes || *bytes == 0 || *bytes > room)
        return false;
      room -= *bytes;
    }
    return true;
  }

  void addTail(Span &span, size_t limit) const {
    limit = std::min(limit, span.mainEnd + mostAfter);
    while (span.end < limit && isSmallAt(span.end, span.sequence) &&
           hasRoomForArguments(span.begin, span.end + 1))
      ++span.end;
  }

  const Uses uses;
  const Machine &gpu;
  bool hasStates;
  std::span<FusedNode> nodes;
};

} // namespace

/// Makes a Sequence of each product of one row, or pooling, and the small kernels around it: a norm
/// and a quantization before it; a rotary embedding, a cache's update, an LSTM's gates or
/// squeeze-and-excite after it. Each of those would take longer to launch than to run.
bool foldSmallKernels(FusedProgram &program, const PassTarget &target) {
  SequenceFinder finder(program, target.machine);
  bool changed = false;
  forEachNodeList(program.nodes, [&](FusedNodes &list) { changed |= finder.foldWithin(list); });
  return changed;
}

} // namespace modelc::cuda
