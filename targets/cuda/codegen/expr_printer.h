// Prints expressions as CUDA C.
#pragma once

#include "kernel/kernel.h"

namespace modelc::cuda {

/// The C type of an element. Half types travel as their bits.
std::string_view elementType(DType type);
/// The C type of an expression: an Index is `int` where its bounds allow.
std::string typeOf(const Expr &e);

/// Prints the expressions of a kernel as CUDA C.
class ExprPrinter {
public:
  explicit ExprPrinter(const Kernel &kernel);

  /// Starts a statement that will print `roots`. Returns declarations for it to follow, which name
  /// the loads and whatever is used twice.
  std::vector<std::string> begin(const Exprs &roots);

  std::string print(const Expr &e) const;
  /// A statement, for a store whose expressions were among the roots.
  std::string print(const Store &store) const;

private:
  std::string operand(const Expr &e) const;
  std::string operandAs(std::string_view type, const Expr &e) const;
  std::string list(const Exprs &operands) const;
  std::string load(const Expr &e) const;
  std::string conversion(const Expr &e) const;
  std::string indexOperation(const Expr &e) const;
  std::string integerOperation(const Expr &e) const;
  std::string operation(const Expr &e) const;
  bool isInRegisters(const Value &buffer) const;

  const Kernel &kernel;
  std::unordered_map<Expr, std::string> arguments;
  /// Those of the current statement.
  std::unordered_map<Expr, std::string> names;
  int nameCount = 0;
};

} // namespace modelc::cuda
