// Views a tensor as rows along some of its axes, for operators that reduce each row to one number.
#pragma once

#include "onnx/import/axes.h"
#include "onnx/import/op_context.h"

namespace modelc {

class Rows {
public:
  /// With `keepsAxes`, results have an extent of 1 on the rows' axes; otherwise they lack them.
  Rows(Shape shape, Axes axes, bool keepsAxes = false);

  /// Of a result.
  Shape outerShape() const { return collapse(shape, 1); }
  /// Of one row.
  Shape innerShape() const { return only(shape, axes); }
  Expr length() const { return product(innerShape()); }

  /// The indices into a result of the row that holds the element `at`.
  Indices rowOf(const Indices &at) const { return collapse(at, 0); }
  /// The indices of the element `at` within its row.
  Indices placeOf(const Indices &at) const { return only(at, axes); }
  /// The indices into the tensor of an element of a row.
  Indices element(const Indices &row, const Indices &within) const;

  /// `term` takes indices into the tensor.
  Value reduce(Builder &builder, Op combiner, const Builder::Element &term) const;
  /// A row's mean, from its sum.
  Expr mean(const Value &sums, const Indices &row) const;

  /// Where each row first, or last, has its Min or Max, as a flat position. NaN counts as both.
  Value findExtreme(Builder &builder, Op extreme, const Value &x, bool prefersLast) const;

private:
  Exprs collapse(Exprs list, const Expr &placeholder) const;

  Shape shape;
  Axes axes;
  bool keepsAxes;
};

} // namespace modelc
