#include "kernel/verifier.h"

#include "support/error.h"

#include <unordered_set>

namespace modelc {
namespace {

class Verifier {
public:
  explicit Verifier(const Kernel &kernel)
      : kernel(kernel), sizes(kernel.symbols.begin(), kernel.symbols.end()),
        writable(kernel.outputs.begin(), kernel.outputs.end()),
        readable(kernel.inputs.begin(), kernel.inputs.end()),
        variables{kernel.task, kernel.thread} {
    for (const LocalBuffer &local : kernel.locals)
      writable.insert(local.value);
    readable.insert(writable.begin(), writable.end());
    check(kernel.body);
  }

  void operator()(const Declare &s) {
    check(s.value);
    expectSameType(s.variable, s.value);
    declare(s.variable);
  }

  void operator()(const Assign &s) {
    expect(s.variables.size() == s.values.size(), "an assignment", "has unequal sides");
    for (size_t i = 0; i < s.values.size(); ++i) {
      check(s.variables[i]);
      check(s.values[i]);
      expectSameType(s.variables[i], s.values[i]);
    }
  }

  void operator()(const Write &s) {
    for (const auto &[buffer, offset, value, predicate] : s.stores) {
      checkAddress({buffer, offset, true});
      check(value);
      check(predicate);
      expect(value.dtype() == buffer.dtype() && predicate.dtype() == DType::Bool &&
                 (predicate.lanes() == 1 || predicate.lanes() == value.lanes()),
             buffer.name(), "is stored with the wrong types");
    }
  }

  void operator()(const For &s) {
    check(s.axis.extent());
    check(s.body, s.axis);
  }

  void operator()(const If &s) {
    check(s.condition);
    expect(s.condition.dtype() == DType::Bool && s.condition.lanes() == 1, "a condition",
           "is not one boolean");
    check(s.then);
    check(s.otherwise);
  }

  void operator()(const Prefetch &s) { checkAddress({s.buffer, s.offset}); }

  void operator()(const Intrinsic &s) {
    for (const Address &address : s.addresses)
      checkAddress(address);
    for (const Expr &argument : s.arguments)
      check(argument);
    if (s.result.defined())
      declare(s.result);
  }

  void operator()(const Barrier &) {}
  void operator()(const Verbatim &) {}

private:
  void expect(bool holds, std::string_view subject, std::string_view problem) const {
    if (!holds)
      throw internalError(fmt::format("invalid kernel {}: {} {}", kernel.name, subject, problem));
  }

  void expectSameType(const Expr &variable, const Expr &value) const {
    expect(variable.dtype() == value.dtype() && variable.lanes() == value.lanes(), variable.name(),
           "is given a value of another type");
  }

  void declare(const Expr &variable) {
    expect(variables.insert(variable).second, variable.name(), "is declared twice");
    scope.push_back(variable);
  }

  void checkAddress(const Address &address) {
    const auto &[buffer, offset, isWritten] = address;
    expect(readable.contains(buffer), buffer.name(), "is neither a parameter nor a local");
    expect(!isWritten || writable.contains(buffer), buffer.name(), "is an input, but is written");
    expect(offset.dtype() == DType::Index, buffer.name(), "has an offset that is not an Index");
    check(offset);
  }

  void check(const Expr &e) {
    if (e.isConstant() || sizes.contains(e) || !checked.insert(e.get()).second)
      return;
    expect(e.op() != Op::Symbol, e.name(), "is not an argument");
    expect(e.op() != Op::Variable || variables.contains(e), e.name(), "is not declared here");
    expect(e.op() != Op::Checked || kernel.checksIndices, "a check", "has nowhere to report");
    if (e.op() == Op::Load)
      checkAddress({e.source(), offsetOf(e)});
    for (const Expr &operand : e.operands())
      check(operand);
  }

  void check(const Block &block, const Expr &counter = {}) {
    const Exprs outer = std::exchange(scope, {});
    if (counter.defined())
      declare(counter);
    for (const Statement &statement : block)
      std::visit(*this, statement.kind);
    for (const Expr &variable : std::exchange(scope, outer))
      variables.erase(variable);
    checked = {};
  }

  const Kernel &kernel;
  const std::unordered_set<Expr> sizes;
  std::unordered_set<Value> writable;
  std::unordered_set<Value> readable;
  std::unordered_set<Expr> variables;
  /// Those that the innermost block declares.
  Exprs scope;
  /// The expressions found valid since a variable last went out of scope.
  std::unordered_set<const ExprNode *> checked;
};

} // namespace

void verify(const Kernel &kernel) { Verifier{kernel}; }

} // namespace modelc
