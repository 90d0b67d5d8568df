// Evaluates expressions for the interpreter, on a batch of points at a time, so that the cost of
// dispatching an operation is shared by the batch.
#pragma once

#include "ir/expr/rewrite.h"
#include "ir/graph/primitives.h"

namespace modelc {

struct RoundingNoise;

/// The values of the symbols and tensors that expressions refer to.
struct Environment {
  Substitution symbols;
  std::unordered_map<Value, Tensor> tensors;
  const RoundingNoise *noise = nullptr;

  const Tensor &tensorOf(const Value &value) const;
  int64_t valueOf(const Expr &index) const;
  Extents extentsOf(const Shape &shape) const;
  void check(const Requirement &requirement) const;
};

class Evaluator {
public:
  /// Small enough that the columns of an expression stay in cache.
  static constexpr int64_t batchSize = 512;

  Evaluator(const Exprs &roots, const Environment &environment);

  /// The values of a root or a variable at each point of the batch.
  std::span<Scalar> column(const Expr &e);
  /// Makes the batch the `count` points of `axes` from row-major position `first` on.
  void setPoints(const Exprs &axes, const Extents &extents, int64_t first, int64_t count);
  /// Computes every root at the first `count` points.
  void run(int64_t count);

private:
  struct Instruction {
    Expr expr;
    std::vector<const Scalar *> operands;
    Scalar *results;
    const Tensor *tensor;
  };

  static void execute(const Instruction &instruction, size_t count);

  std::unordered_map<Expr, std::vector<Scalar>> columns;
  std::vector<Instruction> instructions;
};

} // namespace modelc
