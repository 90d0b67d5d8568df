// What fusion hands to a target's schedules. Layouts are settled by then: every load and store has
// one index, an offset into storage.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

struct Store {
  Value buffer;
  Expr offset;
  Expr value;
  Expr predicate = true;

  /// With `change` applied to each expression.
  Store changed(const std::function<Expr(const Expr &)> &change) const {
    return {buffer, change(offset), change(value), change(predicate)};
  }
};

using Stores = std::vector<Store>;
using Sweep = std::vector<Accumulator>;

/// For each point of `axes`, independently: runs each sweep over `reduced`, then does `stores`,
/// then `sweptStores` at each point of `reduced`. Later steps see the results of earlier sweeps.
///
/// Pointwise work has no sweep, a MatMul with its epilogue has one, and a softmax has two.
struct FusedKernel {
  Exprs axes; ///< Outermost in memory first.
  Exprs reduced;
  std::vector<Sweep> sweeps;
  Stores stores;
  Stores sweptStores;

  /// Whether the steps of `reduced` must be taken in order, as in a scan or a scatter. There is
  /// then at most one sweep, and `sweptStores` follow each of its steps.
  bool isSerial = false;

  /// Set if the one sweep is this sum of products, over the same axes.
  std::optional<MatMul> matMul;
  /// Set if that in turn is this convolution's asMatMul().
  std::optional<Conv> conv;

  /// Kernels whose results only the next one reads, row by row, so that they can be computed a few
  /// rows at a time in this kernel and never be stored whole. See chainAttention().
  std::vector<FusedKernel> feeders;

  Origins origins;

  /// Those of the sweeps and stores.
  Exprs expressions() const;
  /// Changes the sweeps and stores, and forgets `matMul` and `conv`.
  void change(const std::function<Expr(const Expr &)> &change);
  /// Makes the kernel and its feeders store these tensors in other types, converting on each
  /// access.
  void retype(const std::unordered_map<Value, Value> &replacements);
  /// Arithmetic operations in a run.
  Expr flops() const;
};

struct FusedControl;
using FusedStep = std::variant<FusedKernel, FusedControl>;

/// A node that the plan carries out itself: a Measure, a Requirement, an Extern, or a Loop, whose
/// body is here.
struct FusedControl {
  Node node;
  std::vector<FusedStep> body;
};

/// Calls `action` on a list of steps, and then on the body of each loop in it.
void forEachStepList(std::vector<FusedStep> &steps,
                     const std::function<void(std::vector<FusedStep> &)> &action);

/// Removes the kernels whose work has been moved into others.
void dropEmptyKernels(std::vector<FusedStep> &steps);

/// The tensors that the plan reads or writes to carry out a node, apart from what its body does.
Values valuesUsed(const FusedControl &control);

/// A kernel that writes `map` to `result`, row-major.
FusedKernel kernelFor(const Map &map, const Value &result, Origins origins);

/// Drops axes of extent 1, and merges neighbours that every index treats as one.
FusedKernel coalesceAxes(FusedKernel kernel);

/// The arithmetic operations in one evaluation of these expressions.
int64_t countOperations(const Exprs &expressions);

/// `e` with recombine() applied to its offsets.
Expr recombineOffsets(const Expr &e);

} // namespace modelc
