// Lets kernels read through a Reshape, Transpose or DequantizeLinear without a copy.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// The Maps that get no kernel and no memory: their readers evaluate them instead.
class Views {
public:
  /// Whether a Map with this value only moves data, widens bytes, or follows cheaply from its
  /// indices.
  static bool qualifies(const Expr &value);

  void add(const Value &result, Map map, Origins origins);

  /// `e` with each load from a view replaced by what the view computes. Adds to `origins`.
  Expr expand(const Expr &e, Origins &origins) const;

private:
  struct View {
    Map map;
    Origins origins;
  };
  std::unordered_map<Value, View> views;
};

} // namespace modelc
