// The representation of expressions. Private to lib/ir.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

/// Variables take the low bits of ExprNode::variableBits and symbols the rest, so that a search for
/// an axis never descends into a size.
constexpr int bitsForVariables = 44;

struct ExprNode {
  Op op;
  DType dtype;
  int lanes = 1;
  Exprs operands;
  Scalar scalar;
  std::string name;
  Expr extent;
  Value source;
  /// Given for a Symbol or an indexVariable(); intern() derives the others.
  Interval bounds;
  /// Of a Symbol; 0 if the user gave none. See typical.h.
  int64_t typical = 0;

  // Derived by intern().

  /// Sorts the terms of sums. Unlike an address, it is the same in every run.
  uint64_t sortKey = 0;
  /// One bit for each variable and symbol inside, which lets walks skip most subtrees.
  uint64_t variableBits = 0;
  bool readsMemory = false;
  bool checksIndices = false;
  bool isMeasured = false;

  bool hasVariables() const { return variableBits << (64 - bitsForVariables) != 0; }
};

/// The one expression with these fields. Does not simplify.
Expr intern(ExprNode node);

/// An operation whose result has the type of its last operand. Does not simplify.
Expr internOp(Op op, Exprs operands);

/// Bounds of an Index node, from those of its operands.
Interval deriveBounds(const ExprNode &node);

} // namespace modelc
