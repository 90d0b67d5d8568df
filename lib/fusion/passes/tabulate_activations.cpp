#include "fusion/passes/kernel_pass.h"
#include "interpreter/interpreter.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"

#include <algorithm>

namespace modelc {
namespace {

/// An expression that is a function of one byte alone.
struct ByteFunction {
  Expr byte;
  /// Whether it takes an exponential or the like, and so costs more than a lookup.
  bool isCostly = false;
};

class Tabulator {
public:
  Expr tabulated(const Expr &e) {
    if (const auto found = done.find(e); found != done.end())
      return found->second;
    const ByteFunction function = functionOf(e);
    if (function.isCostly && (isByte(e.dtype()) || e.dtype() == DType::Float32))
      return done[e] = lookUp(e, function.byte);
    Exprs operands;
    for (const Expr &operand : e.operands())
      operands.push_back(tabulated(operand));
    return done[e] = operands == e.operands() ? e : withOperands(e, operands);
  }

private:
  /// Finds the innermost byte that decides `e`. It is undefined if no single byte does.
  ByteFunction functionOf(const Expr &e) {
    if (const auto found = functions.find(e); found != functions.end())
      return found->second;
    ByteFunction function{.isCostly = e.op() >= Op::Pow && isMathFunction(e.op())};
    bool hasOneByte = e.op() != Op::Load && e.op() != Op::Checked && e.dtype() != DType::Index;
    for (const Expr &operand : e.operands()) {
      if (!hasOneByte || operand.isConstant())
        continue;
      const auto [byte, isCostly] = functionOf(operand);
      hasOneByte = byte.defined() && (!function.byte.defined() || byte == function.byte);
      function = {byte, function.isCostly || isCostly};
    }
    if (!hasOneByte || !function.byte.defined())
      function = {isByte(e.dtype()) ? e : Expr()};
    return functions[e] = function;
  }

  Expr lookUp(const Expr &e, const Expr &byte) {
    const Expr entry = axis("entry", 256);
    const int64_t lowest = lowestValue(byte.dtype()).integer();
    const Value table(
        "table",
        evaluate(Map{{entry}, substitute(e, {byte}, {cast(byte.dtype(), entry + lowest)})}));
    return table.at(cast(DType::Index, tabulated(byte)) - lowest);
  }

  Substitution done;
  std::unordered_map<Expr, ByteFunction> functions;
};

} // namespace

/// Looks a costly function of a quantized number, such as a SiLU, up in a table of its 256 results.
bool tabulateActivations(FusedProgram &program, const PassTarget &) {
  bool changed = false;
  forEachKernel(program.nodes, [&](FusedKernel &kernel) {
    Tabulator tabulator;
    for (Store &store : *kernel.epilogue()) {
      const Expr value = tabulator.tabulated(store.value);
      changed |= std::exchange(store.value, value) != value;
    }
  });
  return changed;
}

} // namespace modelc
