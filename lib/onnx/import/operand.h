// The kinds of ONNX value that the importer handles: tensors, strings, sequences, optionals and
// tensors of varying rank. The IR has only tensors, so the others are made of those.
#pragma once

#include "ir/expr/value.h"

#include <variant>

namespace modelc {

/// A tensor of strings, as the bytes that string_tensor.h describes.
struct StringTensor {
  Value bytes;

  Shape shape() const { return {bytes.shape().begin(), bytes.shape().end() - 1}; }
  const Expr &width() const { return bytes.shape().back(); }
};

/// A sequence whose length is known when compiling is the list of its tensors.
struct Sequence {
  Values elements;
};

/// A sequence that exists at run time. Its elements have one type and rank.
struct PackedSequence {
  /// [length, shape...] if the elements have one shape. Otherwise the sequence is ragged, and this
  /// is all of them, flattened, one after another.
  Value data;
  /// The shape of an element. An extent in which elements may differ is undefined.
  Shape shape;
  /// If ragged: the shape of each element, [length, rank], and where it starts, [length + 1].
  Value extents, offsets;

  bool isRagged() const { return extents.defined(); }
  Expr length() const { return (isRagged() ? extents : data).shape()[0]; }
};

struct Alternative;

/// An operand whose form is only known at run time: an optional that may be empty, or a tensor of
/// varying rank. A node that reads one is imported once for each alternative.
struct Choice {
  std::vector<Alternative> alternatives;
  /// The node that decides, as messages name it.
  std::string cause;
};

/// What a node reads or defines. An optional is whatever it holds; an empty one, like an omitted
/// input, is an undefined Value.
using Operand = std::variant<Value, StringTensor, Sequence, PackedSequence, Choice>;
using Operands = std::vector<Operand>;

struct Alternative {
  /// A condition on symbols. In each run it is true of exactly one alternative.
  Expr holds;
  /// Never a Choice. Its tensors exist even if it does not hold, and then mean nothing.
  Operand operand;
};

inline bool isSequence(const Operand &operand) {
  return std::holds_alternative<Sequence>(operand) ||
         std::holds_alternative<PackedSequence>(operand);
}

inline bool isStrings(const Operand &operand) {
  return std::holds_alternative<StringTensor>(operand);
}

/// Undefined for anything but a tensor of numbers.
inline Value tensorOf(const Operand &operand) {
  return std::holds_alternative<Value>(operand) ? std::get<Value>(operand) : Value();
}

inline bool isPresent(const Operand &operand) {
  return isSequence(operand) || isStrings(operand) || tensorOf(operand).defined();
}

/// A constant that holds strings is a StringTensor.
inline Operand toOperand(const Value &value) {
  return value.constant() && value.constant()->holdsStrings() ? Operand(StringTensor{value})
                                                              : value;
}

inline Operands toOperands(const Values &values) { return {values.begin(), values.end()}; }

/// Calls `action` on each of the tensors that the operand is made of.
void forEachTensor(Operand &operand, const std::function<void(Value &)> &action);

} // namespace modelc
