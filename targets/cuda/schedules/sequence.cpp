#include "cuda/schedules/sequence.h"

#include "cuda/schedules/gemv.h"
#include "cuda/schedules/loops.h"
#include "cuda/schedules/split_reduction.h"
#include "fusion/loop_analysis.h"
#include "ir/expr/rewrite.h"
#include "schedule/point.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

static_assert(threadsOfGemv == threadsOfSplit);

/// Loops or a Product, at the dimensions where the sequence is small.
template <class Work> Work whenSmall(Work work, const Sequence &sequence) {
  Substitution values;
  for (const Expr &dimension : sequence.unitDimensions)
    values[dimension] = 1;
  for (Exprs *axes : {&work.axes, &work.reduced}) {
    for (Expr &given : *axes) {
      const Expr small = axis(given.name(), sequence.whenSmall(given.extent()));
      values[std::exchange(given, small)] = small.extent().is(1) ? 0 : small;
    }
  }
  work.change([&](const Expr &e) { return substitute(e, values); });
  return work;
}

/// Whether the later one must wait for the earlier.
bool conflict(const Loops &earlier, const Loops &later) {
  const auto writesWhatIsUsed = [](const Loops &writer, const Loops &user) {
    const Values used = concat(loadedValues(user.expressions()), buffersOf(user.allStores()));
    return std::ranges::any_of(writer.allStores(), [&](const Store &store) {
      return std::ranges::contains(used, store.buffer);
    });
  };
  return writesWhatIsUsed(earlier, later) || writesWhatIsUsed(later, earlier);
}

/// Runs the parts in one block, each after a barrier if it must wait, and as early as it can.
void runInBlock(KernelBuilder &b, const Expr &thread, const std::vector<Loops> &parts,
                const Unaligned &unaligned) {
  std::vector<size_t> phases(parts.size());
  for (size_t later = 0; later < parts.size(); ++later)
    for (size_t earlier = 0; earlier < later; ++earlier)
      if (conflict(parts[earlier], parts[later]))
        phases[later] = std::max(phases[later], phases[earlier] + 1);
  for (size_t phase = 0; std::ranges::contains(phases, phase); ++phase) {
    if (phase > 0)
      b.barrier();
    for (size_t i = 0; i < parts.size(); ++i) {
      if (phases[i] != phase)
        continue;
      if (cheapest(candidates(parts[i])).config == LoopsConfig::Rows)
        reduceRowsInBlock(b, thread, parts[i], unaligned);
      else
        computePointsInBlock(b, thread, prepareLoops(parts[i]), unaligned);
    }
  }
}

/// A sequence's parts where it is small, with their weights packed.
struct Parts {
  std::vector<Loops> prologue;
  std::optional<Gemv> gemv;
  GemvConfig config{};
  std::optional<SplitReduction> pooling;
  std::vector<Loops> tail;
  /// The prologue's results, and their sizes.
  std::vector<std::pair<Value, Expr>> kept;
};

/// Has the parts keep the prologue's results in shared memory.
void keepInBlock(KernelBuilder &b, Parts &parts) {
  Retyping locals;
  for (const auto &[tensor, size] : parts.kept)
    locals.try_emplace(tensor, b.local("kept", tensor.dtype(), size, LocalBuffer::Space::Shared));
  for (std::vector<Loops> *list : {&parts.prologue, &parts.tail}) {
    for (Loops &loops : *list) {
      FusedKernel kernel{loops};
      kernel.retype(locals);
      loops = *kernel.as<Loops>();
    }
  }
  const auto fromLocals = [&](const Expr &e) {
    return rewriteLoads(e, [&](const Expr &load) {
      const auto local = locals.find(load.source());
      return local == locals.end() ? load : local->second.at(offsetOf(load), 1, predicateOf(load));
    });
  };
  for (Gemm &gemm : parts.gemv->products) {
    gemm.lhs = fromLocals(gemm.lhs);
    for (Store &store : gemm.epilogue)
      store = store.changed(fromLocals);
  }
}

/// Whether this block is the last to get here, and so sees what all have written.
Expr isLastBlock(KernelBuilder &b, const Expr &blocks) {
  if (blocks.is(1)) {
    b.barrier();
    return true;
  }
  const Value arrivals = b.local("arrivals", DType::UInt32, 1, LocalBuffer::Space::Counters);
  return b.call({"arrivesLast", {{arrivals, 0, true}}, {blocks}}, "isLast", DType::Bool);
}

Launch build(Parts parts, const Machine &gpu, const Unaligned &unaligned) {
  KernelBuilder b(parts.gemv ? "gemv" : "split", VectorStyle::AlignedAccesses);
  const Expr thread = b.threads(threadsOfGemv);
  const auto prologue = [&] {
    runInBlock(b, thread, parts.prologue, unaligned);
    if (!parts.prologue.empty())
      b.barrier();
  };
  if (parts.gemv)
    keepInBlock(b, parts);
  const Expr blocks = parts.gemv
                          ? emitGemv(b, thread, *parts.gemv, parts.config, gpu, unaligned, prologue)
                          : parts.pooling->emit(b, thread, unaligned);
  if (!parts.tail.empty())
    b.when(isLastBlock(b, blocks), [&] { runInBlock(b, thread, parts.tail, unaligned); });
  return b.finish();
}

} // namespace

Recipe sequenceRecipe(const FusedKernel &kernel, const ScheduleContext &context) {
  const Sequence &sequence = *kernel.as<Sequence>();
  OperandPacker packer(kernel);
  const auto gemmOf = [&](const Product &product) {
    Gemm gemm = asGemm(whenSmall(product, sequence)).value();
    packWeights(gemm, product.precision, packer);
    return gemm;
  };
  const auto loopsOf = [&](const FusedKernel &part) {
    return part.as<Product>() ? asDotProducts(gemmOf(*part.as<Product>()))
                              : coalesceAxes(whenSmall(*part.as<Loops>(), sequence));
  };

  Parts parts;
  std::vector<Gemm> products;
  for (const FusedKernel &part : sequence.prologue) {
    parts.prologue.push_back(loopsOf(part));
    for (const Value &result : part.writes())
      if (!std::ranges::contains(parts.kept, result, &std::pair<Value, Expr>::first))
        parts.kept.emplace_back(result, sequence.whenSmall(result.size()));
  }
  for (const FusedKernel &part : sequence.main) {
    if (part.as<Product>())
      products.push_back(gemmOf(*part.as<Product>()));
    else
      parts.pooling.emplace(loopsOf(part), context.machine, packer);
  }
  for (const FusedKernel &part : sequence.tail)
    parts.tail.push_back(loopsOf(part));
  if (!products.empty()) {
    parts.gemv.emplace(std::move(products), sequence.main.front().as<Product>()->precision);
    parts.config = context.choose(candidates(*parts.gemv, context.machine));
  }
  return {parts.gemv ? toString(parts.config) : "split reduction",
          std::bind_front(build, parts, std::cref(context.machine)), packer.preparations()};
}

} // namespace modelc::cuda
