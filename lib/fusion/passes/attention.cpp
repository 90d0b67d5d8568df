#include "fusion/arguments.h"
#include "fusion/gemm.h"
#include "fusion/loop_analysis.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/uses.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// Whether the part loads `value` at this offset, and nowhere else.
template <class Part> bool readsOnlyAt(const Part &part, const Value &value, const Expr &offset) {
  const Exprs axes = concat(part.axes, part.reduced);
  return std::ranges::all_of(collect(part.expressions(), Op::Load), [&](const Expr &load) {
    return load.source() != value || substitute(offsetOf(load), axes, indicesAlong(axes)) == offset;
  });
}

/// Whether the three parts go through the same rows, in the same order and laid out the same way.
bool linesUp(const Attention &attention, const Gemm &scores, const Gemm &output) {
  const Loops &softmax = attention.softmax;
  const Value &scoreTensor = attention.scoreTensor(), &probabilities = attention.probabilities();
  const Expr inScores = offsetAlong(concat(scores.batches, scores.rows, {scores.column}));
  const Expr inSoftmax = offsetAlong(concat(softmax.axes, softmax.reduced));
  const Expr inOutput = offsetAlong(concat(output.batches, output.rows, output.reduced));
  const Expr size = probabilities.size();

  const bool haveSameSizes =
      scores.rowCount() == output.rowCount() && scores.columnCount() == output.depth() &&
      pointCount(softmax.reduced) == output.depth() && scoreTensor.size() == size &&
      pointCount(attention.scores.axes) == size &&
      pointCount(concat(softmax.axes, softmax.reduced)) == size;
  return haveSameSizes && scores.epilogue[0].offset == inScores &&
         readsOnlyAt(softmax, scoreTensor, inSoftmax) &&
         softmax.innerStores[0].offset == inSoftmax &&
         output.lhs == cast(DType::Float32, probabilities.at(inOutput)) &&
         readsOnlyAt(attention.output, probabilities, inOutput) &&
         !std::ranges::contains(loadedValues({output.rhs}), probabilities);
}

/// Only a softmax gets a remark. A normalization between two products is not meant as attention,
/// nor is a quantization, which takes the largest magnitude.
bool takesMaximum(const Loops &loops) {
  return !loops.reductions.empty() && loops.reductions[0][0].combiner() == Op::Max &&
         loops.reductions[0][0].element().op() != Op::Abs;
}

/// Takes the stores out of an epilogue that do not need the product. The first layer of T5 has one:
/// the bias of its scores, which it keeps for the other layers.
Loops takeBiases(Product &product) {
  Loops biases{.axes = product.axes};
  Stores rest;
  for (const Store &store : product.epilogue) {
    const bool needsSum = std::ranges::any_of(
        expressionsOf(Stores{store}), [&](const Expr &e) { return dependsOn(e, product.sum()); });
    (needsSum ? rest : biases.stores).push_back(store);
  }
  if (rest.empty())
    return {};
  product.epilogue = std::move(rest);
  return biases;
}

class AttentionFinder {
public:
  AttentionFinder(FusedProgram &program, const PassTarget &target)
      : remarks(program.remarks), target(target), uses(program) {}

  bool fuseWithin(FusedNodes &nodes) {
    writers.clear();
    KernelSet absorbed;
    for (FusedNode &node : nodes) {
      auto *kernel = std::get_if<FusedKernel>(&node);
      if (!kernel) {
        writers.clear();
        continue;
      }
      if (kernel->as<Product>())
        fuseInto(*kernel, absorbed);
      for (const Value &result : kernel->writes())
        writers[result] = kernel;
    }
    return eraseKernels(nodes, absorbed);
  }

private:
  /// The kernels of this kind that write what the expressions load.
  template <class Work> std::vector<FusedKernel *> sourcesOf(const Exprs &expressions) const {
    std::vector<FusedKernel *> found;
    for (const Value &value : loadedValues(expressions))
      if (writers.contains(value) && writers.at(value)->as<Work>())
        found.push_back(writers.at(value));
    return found;
  }

  void fuseInto(FusedKernel &output, KernelSet &absorbed) {
    const Product &last = *output.as<Product>();
    Refusal nearMiss;
    for (const FusedKernel *softmax : sourcesOf<Loops>({last.lhs})) {
      const Loops &rows = *softmax->as<Loops>();
      if (rows.innerStores.empty())
        continue;
      for (FusedKernel *scores : sourcesOf<Product>(softmax->expressions())) {
        if (!isMatMul(*scores->as<Product>()) || !isMatMul(last))
          continue;
        Product first = *scores->as<Product>();
        const Loops biases = takeBiases(first);
        FusedKernel fused{Attention{first, coalesceAxes(rows), last}, output.origins};
        mergeOrigins(fused.origins, concat(scores->origins, softmax->origins));
        const Refusal reason = refuse(fused);
        if (!reason) {
          output = std::move(fused);
          absorbed.insert(softmax);
          if (biases.stores.empty())
            absorbed.insert(scores);
          else
            scores->work = coalesceAxes(biases);
          return;
        }
        if (!nearMiss && takesMaximum(rows))
          nearMiss = reason;
      }
    }
    if (nearMiss)
      remarks.push_back({last.origin, "ends an attention that is not one kernel: " + *nearMiss});
  }

  static bool isMatMul(const Product &product) { return !product.im2col && asGemm(product); }

  Refusal refuse(const FusedKernel &kernel) const {
    const Attention &attention = *kernel.as<Attention>();
    const Gemm scores = *asGemm(attention.scores), output = *asGemm(attention.output);
    // A product with weights is better shared out by its columns than by its rows.
    if (scores.constantPartOfRhs() || output.constantPartOfRhs())
      return "its keys or values are constants";
    if (scores.epilogue.size() > 1 || !uses.isPrivate(attention.scoreTensor()))
      return "its scores are also needed elsewhere";
    if (attention.softmax.allStores().size() > 1 || !uses.isPrivate(attention.probabilities()))
      return "the result of its softmax is also needed elsewhere";
    if (scores.isInteger() || output.isInteger())
      return "it multiplies integers";
    if (scores.columnCount().isMeasured())
      return "the number of keys depends on the data";
    if (!reducesAlongRows(attention.softmax))
      return "its softmax is not along contiguous rows, or they are very short";
    if (!linesUp(attention, scores, output))
      return "the rows of its two products do not line up";
    if (argumentsFor(kernel) > mostTensorArguments)
      return "it reads too many tensors";
    return target.refuseAttention(kernel);
  }

  std::vector<Remark> &remarks;
  const PassTarget &target;
  const Uses uses;
  /// The last kernel so far to write each tensor.
  std::unordered_map<Value, FusedKernel *> writers;
};

} // namespace

/// Makes an Attention of each product whose rows go only to reductions along them, whose rows go
/// only to the left side of another product. Leaves the three apart if the target has no schedule
/// for the result.
bool fuseAttention(FusedProgram &program, const PassTarget &target) {
  AttentionFinder finder(program, target);
  bool changed = false;
  forEachNodeList(program.nodes, [&](FusedNodes &list) { changed |= finder.fuseWithin(list); });
  return changed;
}

} // namespace modelc
