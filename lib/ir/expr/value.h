// A Value is a tensor as the IR refers to it: a name, a type and a symbolic shape, with data only
// if it is a constant. Indexing one gives an expression that loads an element.
#pragma once

#include "ir/expr/expr.h"
#include "ir/tensor/tensor.h"

namespace modelc {

/// The most that a dynamic extent can be. It fits in 32 bits, so a product of two cannot overflow.
inline constexpr int64_t largestExtent = (int64_t{1} << 31) - 1;
inline constexpr Interval anyExtent{0, largestExtent};

/// One Index expression per axis.
using Shape = Exprs;
using Indices = Exprs;

/// A handle: copies are the same value.
class Value {
public:
  Value() = default;
  /// `elements`, if given, are the row-major contents as expressions of symbols.
  Value(std::string name, DType type, Shape shape, Exprs elements = {});
  Value(std::string name, Tensor constant);

  bool defined() const { return data != nullptr; }
  const std::string &name() const;
  /// Names are for people: they need not be unique, and nothing depends on them.
  void rename(std::string name) const;
  DType dtype() const;
  const Shape &shape() const;
  size_t rank() const { return shape().size(); }
  Expr size() const;
  Expr bytes() const { return size() * byteSize(dtype()); }

  /// A token holds no data. It orders the nodes that use a symbol after the node that sets it; see
  /// measuredSymbol().
  static Value token(std::string name) { return {std::move(name), DType::Index, {}}; }
  bool isToken() const { return dtype() == DType::Index; }
  /// Whether its shape is unknown when a run starts.
  bool hasMeasuredShape() const;

  /// The data, if it is known when compiling.
  const Tensor *constant() const;
  /// The element at a row-major position, if it is a constant or follows from the symbols.
  std::optional<Expr> knownElement(int64_t position) const;

  /// The element at these indices, one per axis.
  Expr operator()(Indices indices) const;
  /// The element, or `lanes` elements, at an offset into the value's storage. Kernels load this
  /// way.
  Expr at(const Expr &offset, int lanes = 1, const Expr &predicate = true) const;

  bool operator==(const Value &) const = default;
  const void *identity() const { return data.get(); }

private:
  struct Data;
  std::shared_ptr<Data> data;
};

using Values = std::vector<Value>;

/// A single index is an offset into storage; otherwise there is one per axis.
Expr load(const Value &source, Indices indices, const Expr &predicate, int lanes);
inline const Expr &predicateOf(const Expr &load) { return load.operand(0); }
inline const Expr &offsetOf(const Expr &load) { return load.operand(1); }
inline Indices indicesOf(const Expr &load) {
  return {load.operands().begin() + 1, load.operands().end()};
}

/// "float32[batch,3]".
std::string typeName(const Value &value);

} // namespace modelc

template <> struct std::hash<modelc::Value> {
  size_t operator()(const modelc::Value &value) const {
    return std::hash<const void *>()(value.identity());
  }
};
