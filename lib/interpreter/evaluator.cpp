#include "interpreter/evaluator.h"

#include "ir/expr/shape.h"
#include "support/error.h"

#include <algorithm>

namespace modelc {

const Tensor &Environment::tensorOf(const Value &value) const {
  return value.constant() ? *value.constant() : tensors.at(value);
}

int64_t Environment::valueOf(const Expr &index) const {
  return substitute(index, symbols).asInteger().value();
}

Extents Environment::extentsOf(const Shape &shape) const {
  Extents extents;
  for (const Expr &extent : shape)
    extents.push_back(valueOf(extent));
  return extents;
}

void Environment::check(const Requirement &requirement) const {
  if (!valueOf(requirement.condition))
    throw usageError("{}", requirement.message);
}

Evaluator::Evaluator(const Exprs &roots, const Environment &environment) {
  visit(roots, [&](const Expr &e) {
    const std::span<Scalar> results = column(e);
    if (e.op() == Op::Constant) {
      std::ranges::fill(results, e.scalar());
    } else if (e.op() == Op::Symbol) {
      std::ranges::fill(results, Scalar::ofInteger(environment.valueOf(e)));
    } else if (e.op() != Op::Variable) {
      Instruction instruction{.expr = e, .results = results.data()};
      for (const Expr &operand : e.operands())
        instruction.operands.push_back(column(operand).data());
      if (e.op() == Op::Load)
        instruction.tensor = &environment.tensorOf(e.source());
      instructions.push_back(std::move(instruction));
    }
  });
}

std::span<Scalar> Evaluator::column(const Expr &e) {
  return columns.try_emplace(e, batchSize).first->second;
}

void Evaluator::setPoints(const Exprs &axes, const Extents &extents, int64_t first, int64_t count) {
  int64_t period = 1; // How many points pass before the axis moves.
  for (size_t i = axes.size(); i-- > 0; period *= extents[i]) {
    int64_t index = first / period % extents[i];
    int64_t wait = period - (first % period);
    for (Scalar &value : column(axes[i]).first(count)) {
      value = Scalar::ofInteger(index);
      if (--wait == 0) {
        wait = period;
        index = index + 1 == extents[i] ? 0 : index + 1;
      }
    }
  }
}

void Evaluator::run(int64_t count) {
  for (const Instruction &instruction : instructions)
    execute(instruction, count);
}

void Evaluator::execute(const Instruction &instruction, size_t count) {
  const auto &[e, operands, results, tensor] = instruction;
  switch (e.op()) {
  case Op::Load:
    for (size_t i = 0; i < count; ++i) {
      int64_t position = 0;
      for (size_t k = 1; k < operands.size(); ++k)
        position = (k > 1 ? position * tensor->extents()[k - 1] : 0) + operands[k][i].integer();
      const bool active = operands[0][i].integer();
      invariant(!active || (position >= 0 && position < tensor->size()), "a load is out of bounds");
      results[i] = active ? tensor->at(position) : Scalar();
    }
    return;
  case Op::Checked:
    for (size_t i = 0; i < count; ++i) {
      const int64_t index = operands[1][i].integer();
      const bool inRange = index >= 0 && index < operands[2][i].integer();
      if (!inRange && operands[0][i].integer())
        throw usageError("{}", e.name());
      results[i] = Scalar::ofInteger(inRange ? index : 0);
    }
    return;
  case Op::Select:
    for (size_t i = 0; i < count; ++i)
      results[i] = operands[0][i].integer() ? operands[1][i] : operands[2][i];
    return;
  default:
    // A unary operation ignores its second operand; a long sum or product goes pair by pair.
    const Scalar *left = operands[0];
    for (size_t k = operands.size() > 1; k < operands.size(); ++k, left = results)
      applyOp(e.op(), e.operand(0).dtype(), e.dtype(), {left, count}, {operands[k], count},
              {results, count});
  }
}

} // namespace modelc
