// The work of one kernel, before a schedule has given it loops. Layouts are settled by then: every
// load and store has one index, an offset into storage.
#pragma once

#include "ir/expr/store.h"
#include "ir/expr/structure.h"
#include "ir/graph/graph.h"
#include "machine/precision.h"
#include "support/concat.h"

namespace modelc {

/// Accumulators that are updated together, in one loop over the reduced axes.
using Reduction = std::vector<Accumulator>;

/// For each point of `axes`, independently: runs each reduction over `reduced`, then does `stores`,
/// then `innerStores` at each point of `reduced`. Each sees the results of the reductions before
/// it.
///
/// Pointwise work has no reduction, a pooling has one, and a softmax has two.
struct Loops {
  Exprs axes; ///< Outermost in memory first.
  Exprs reduced;
  std::vector<Reduction> reductions;
  Stores stores;
  Stores innerStores;
  /// Whether the points of `reduced` must be taken in order, as in a scan or a scatter. There is
  /// then at most one reduction, and `innerStores` follow each of its updates.
  bool isSerial = false;

  /// Whether all that it does is to store each element of one tensor, in order.
  bool fillsOneTensor() const;

  Stores allStores() const { return concat(stores, innerStores); }
  Exprs expressions() const;
  void change(const ExprChange &change);
  /// Arithmetic operations in one launch.
  Expr flops() const;
};

/// How a convolution's left operand is gathered from its image, as if by im2col.
struct Im2col {
  Map image; ///< [N, C, spatial...].
  std::vector<Window> windows;
};

/// The axes of a Product that is a convolution, by role.
struct ConvAxes {
  Expr sample;
  Exprs pixels; ///< Of the result.
  Expr group;
  Expr filter; ///< Within the group.
  Exprs taps;
  Expr channel; ///< Of the image, within the group.
};

/// For each point of `axes`: sums lhs * rhs over `reduced`, the K axes, and does the epilogue.
struct Product {
  Exprs axes;
  Exprs reduced;
  Expr lhs;
  Expr rhs;
  /// In terms of the axes and sum().
  Stores epilogue;
  /// Set for a convolution.
  std::optional<Im2col> im2col;
  /// What float operands may be rounded to.
  Precision precision = Precision::Fp32;
  /// The node that a remark on the product names.
  Origin origin;

  Expr sum() const { return variable("acc", lhs.dtype()); }
  ConvAxes convAxes() const;
  /// The same work as a plain reduction.
  Loops asLoops() const;

  Stores allStores() const { return epilogue; }
  Exprs expressions() const;
  void change(const ExprChange &change);
  Expr flops() const;
};

/// For each point of `axes`, a row and a target: combines the trees' votes, and does the epilogue.
struct Trees {
  Exprs axes;
  TreeEnsemble ensemble;
  /// In terms of the axes and total().
  Stores epilogue;

  Expr total() const { return variable("acc", ensemble.features.value.dtype()); }

  Stores allStores() const { return epilogue; }
  Exprs expressions() const { return concat({ensemble.features.value}, expressionsOf(epilogue)); }
  void change(const ExprChange &change);
  Expr flops() const { return ensemble.flops(); }
};

/// softmax(Q Kᵀ) V, with whatever scales and masks were fused into the three parts. Each row of the
/// scores goes only to that row of the softmax and of the output, so neither is ever stored whole.
struct Attention {
  Product scores;
  /// Any reductions along the rows of the scores. A target may take only a true softmax.
  Loops softmax;
  Product output;

  /// The two tensors that pass between the parts. They get no memory.
  const Value &scoreTensor() const { return scores.epilogue.front().buffer; }
  const Value &probabilities() const { return softmax.innerStores.front().buffer; }

  /// Those that reach memory.
  Stores allStores() const { return output.epilogue; }
  Exprs expressions() const;
  void change(const ExprChange &change);
  Expr flops() const { return scores.flops() + softmax.flops() + output.flops(); }
};

/// Products of the same rows by different weights, in one kernel. An epilogue may read what that of
/// an earlier product with as many columns stores at the same point.
struct Siblings {
  std::vector<Product> products;

  Stores allStores() const;
  Exprs expressions() const;
  void change(const ExprChange &change);
  Expr flops() const;
};

/// A convolution, and the depthwise one that alone reads its result. Each channel and each band of
/// rows can go through both by itself, so that result is never stored whole.
struct Chain {
  Product producer;
  Product depthwise;

  /// The tensor that passes between them. It gets no memory.
  const Value &intermediate() const { return producer.epilogue.front().buffer; }

  Stores allStores() const { return depthwise.epilogue; }
  Exprs expressions() const { return concat(producer.expressions(), depthwise.expressions()); }
  void change(const ExprChange &change);
  Expr flops() const { return producer.flops() + depthwise.flops(); }
};

struct FusedKernel;

/// A kernel and the small ones around it, which one launch runs in order where `isSmall` holds.
/// Elsewhere each runs by itself.
struct Sequence {
  /// Loops whose results nothing else reads, so that each GPU block can compute them for itself.
  std::vector<FusedKernel> prologue;
  /// What the blocks share out.
  std::vector<FusedKernel> main;
  /// For the last block.
  std::vector<FusedKernel> tail;
  /// The dimensions that are 1 where it is small.
  Exprs unitDimensions;

  /// All three, in order.
  std::vector<FusedKernel> parts() const;
  Expr isSmall() const;
  /// An expression at those dimensions.
  Expr whenSmall(const Expr &e) const;

  Stores allStores() const;
  Exprs expressions() const;
  void change(const ExprChange &change);
  Expr flops() const;
};

using Retyping = std::unordered_map<Value, Value>;

struct FusedKernel {
  std::variant<Loops, Product, Attention, Siblings, Chain, Sequence, Trees> work;
  Origins origins;
  /// What to call its function. If empty, its schedule names it.
  std::string label;

  template <class T> const T *as() const { return std::get_if<T>(&work); }
  template <class T> T *as() { return std::get_if<T>(&work); }

  /// What a Product or Trees store at each point, and Loops once at each. Null for the other kinds.
  Stores *epilogue();

  Stores stores() const;
  Exprs expressions() const;
  /// The tensors in memory that it loads, and those that it stores to.
  Values reads() const;
  Values writes() const { return buffersOf(stores()); }
  Expr flops() const;
  /// Whether it has no point to compute, whatever the dimensions are.
  bool isEmpty() const;

  void change(const ExprChange &change);
  /// Makes it use other tensors in place of some, converting their type on each access.
  void retype(const Retyping &replacements);
};

/// Adds all that a schedule may depend on: everything but the origins.
void addStructure(StructureBuilder &builder, const FusedKernel &kernel);

/// Loops that write `map` to `result`, row-major.
Loops loopsFor(const Map &map, const Value &result);

/// The arithmetic operations in one evaluation of these expressions.
int64_t countOperations(const Exprs &expressions);

} // namespace modelc
