// Encodes sequences, optionals and tensors of varying rank as a fixed list of plain tensors, since
// only those can be carried around a loop or returned from a branch.
#pragma once

#include "onnx/import/op_context.h"

#include <span>
#include <unordered_set>

namespace modelc {

/// The symbols that a branch or one trip of a loop sets, and that mean nothing outside it.
class InnerSymbols {
public:
  InnerSymbols() = default;
  explicit InnerSymbols(const std::vector<Node> &nodes, const Expr &iteration = 0);

  bool occurIn(const Exprs &expressions) const;

private:
  std::unordered_set<Value> tokens;
};

class Encoding {
public:
  /// Widens the encoding until it can hold `operand` too. Returns whether it had to.
  bool include(const Operand &operand, const InnerSymbols &inner = {});

  /// The operand must have been included.
  Values encode(OpContext &op, const Operand &operand) const;
  /// Takes its tensors off the front of the list. `cause` is for a Choice.
  Operand decode(std::span<const Value> &tensors, const std::string &cause) const;

private:
  struct TensorType {
    DType dtype;
    /// An extent that is not the same throughout is undefined.
    Shape shape;

    bool operator==(const TensorType &) const = default;
  };

  /// The form of one alternative of a Choice: its kind, and the types of its tensors.
  struct Case {
    enum class Kind : uint8_t { Nothing, Tensor, List, Packed };

    static Case of(const Operand &operand, const InnerSymbols &inner);
    bool isSequence() const { return kind == Kind::List || kind == Kind::Packed; }
    bool isListLike(const Case &other) const;
    bool canHold(const Case &other) const;
    void widen(const Case &other);

    Values encode(OpContext &op, const Operand &operand) const;
    /// Placeholders for this case's tensors, used when another case holds.
    Values blanks(OpContext &op) const;
    Operand decode(std::span<const Value> &tensors) const;

    bool operator==(const Case &) const = default;

    Kind kind = Kind::Nothing;
    /// Of the tensor, or of each element of the list.
    std::vector<TensorType> tensors;
    /// What all elements of a sequence share. Nothing if there are none, or their ranks differ.
    std::optional<TensorType> element;
    bool isRagged = false;
  };

  /// The index of the first case that can hold `wanted`, or cases.size().
  size_t findCase(const Case &wanted) const;

  std::vector<Case> cases;
};

Values encodeAll(OpContext &op, const std::vector<Encoding> &encodings, const Operands &operands);
Operands decodeAll(const std::vector<Encoding> &encodings, const Values &tensors,
                   const std::string &cause);

} // namespace modelc
