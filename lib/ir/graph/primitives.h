// The operations that every ONNX operator is expressed in, apart from Loop (see graph.h).
// Their expressions load from the node's inputs.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

/// output[axes] = value. Covers pointwise work, and views such as Reshape, Transpose and Gather.
struct Map {
  Exprs axes;
  Expr value;

  Expr at(const Indices &indices) const;
};

/// What Add, Mul, Min or Max leaves a value unchanged with. Nothing for other operations.
std::optional<Expr> identityOf(Op combiner, DType type);

/// A variable that starts as `initial` and becomes `next` in each iteration of a reduction.
struct Accumulator {
  Expr variable;
  Expr initial;
  Expr next;

  /// Combines the `element`s with Add, Mul, Min or Max, starting from that operation's identity.
  static Accumulator of(Op combiner, const Expr &element, std::string name = "acc");
  /// Whether it was made by of(), so that its elements may be combined in any order.
  bool isAssociative() const;
  Op combiner() const { return next.op(); }
  const Expr &element() const { return next.operand(1); }
};

/// For each point of `axes`, iterates over `reduced` in row-major order and updates all the
/// accumulators at once. Their final values are the outputs.
struct Reduce {
  Exprs axes;
  Exprs reduced;
  std::vector<Accumulator> accumulators;
  /// Makes it a scan: the outputs are the values after every iteration, as [axes..., reduced...].
  bool isRunning = false;
};

/// A sum of products that is worth a tuned kernel: output[axes] = Σ over `reduced` of lhs * rhs.
struct MatMul {
  Exprs axes;
  Exprs reduced;
  Expr lhs;
  Expr rhs;

  Reduce asReduce() const;
};

/// How a filter slides along one spatial axis. Padding is zeros.
struct Window {
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr padBefore = 0;
};

/// Convolves an image [N, C, spatial...] with a filter [M, C / groups, kernel...].
struct Conv {
  Shape shape; ///< Of the result: [N, M, spatial...].
  Map image;
  Map filter;
  std::vector<Window> windows;
  int64_t groups = 1;

  /// The axes are channels-last, [N, spatial..., group, channel within the group], and the
  /// reduced ones are [kernel..., input channel].
  MatMul asMatMul() const;
  /// The indices into the result that a point of asMatMul()'s axes stands for.
  Indices resultIndices(const Exprs &matMulAxes) const;
};

struct Forest;

/// Takes each row of `features`, [row, feature], down every tree, and combines the votes of the
/// leaves that it reaches into [row, target]. They are combined in the order of the trees, since
/// the last bit of a sum may decide a label.
struct TreeEnsemble {
  Map features;
  std::shared_ptr<const Forest> forest;

  const Expr &rows() const { return features.axes[0].extent(); }
  Shape shape() const;
  /// A rough count of the comparisons and additions.
  Expr flops() const;
};

/// "100 trees with 3000 branches, combined by +".
std::string toString(const Forest &forest);

/// Copies the node's first input, then writes `update` at `indices` for each point of `axes` and
/// `ordered`. The points of `ordered` are visited in row-major order; different points of `axes`
/// must never collide.
struct Scatter {
  Exprs axes;
  Exprs ordered;
  Indices indices;
  Expr update;
  /// Combines the update with what is there, instead of replacing that.
  std::optional<Op> combiner;
};

/// Sets each symbol to an element of the node's input, an int64 tensor whose values lie within the
/// symbols' bounds. The node's output is their token.
struct Measure {
  Exprs symbols;
};

/// A condition on the symbols that could not be proved when compiling. As a node it has no outputs,
/// and fails the run if the condition is false when it is reached.
struct Requirement {
  Expr condition;
  std::string message;
};

/// Joins the node's inputs, in order.
struct Concat {
  size_t axis = 0;
};

} // namespace modelc
