// Tracks the conditions of the branches around a node, to rule out cases that cannot occur there.
#pragma once

#include "onnx/import/operand.h"

namespace modelc {

/// Uses propositional logic only: it does not know that n < 1 excludes n > 1.
class Assumptions {
public:
  void add(const Expr &condition);
  /// Whether the condition may hold. True if it cannot tell.
  bool allows(const Expr &condition) const;
  /// The operands, without the alternatives that cannot hold. A Choice with one left becomes that
  /// operand.
  Operands narrow(Operands operands) const;

private:
  Operand narrow(Choice choice) const;

  Exprs conditions;
};

} // namespace modelc
