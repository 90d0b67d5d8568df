// The second method of Wu, Lin and Weng (2004): coordinate descent on pᵀQp, with p summing to 1.
// LIBSVM stops far from the minimum, so only its own steps and its own test give its results.
#include "onnx/ops/ml/coupling.h"

#include "onnx/ops/standard/rows.h"

namespace modelc {
namespace {

constexpr int64_t mostSweeps = 100;
/// Divided by the number of classes.
constexpr double tolerance = 0.005;

class Descent {
public:
  Descent(OpContext &op, const Value &against)
      : op(op), shape{against.shape()[0], against.shape()[1]}, rows(shape, {1}) {
    const Value diagonal =
        op.reduce(Op::Add, shape, {classes()}, [&](const Indices &at, const Indices &other) {
          const Expr r = against({at[0], other[0], at[1]});
          return r * r;
        });
    q = op.map(against.shape(), [&](const Indices &at) {
      return select(equal(at[1], at[2]), diagonal({at[0], at[1]}),
                    -against(at) * against({at[0], at[2], at[1]}));
    });
  }

  Value run() {
    const Value uniform =
        op.map(shape, [&](const Indices &) { return 1 / cast(DType::Float32, classes()); });
    const auto sweep = [&](const Expr &, const Values &states) {
      const Value &p = states[0];
      const Value qp = timesQ(p), errors = errorsOf(p, qp);
      const Expr limit = cast(DType::Float32, tolerance) / cast(DType::Float32, classes());
      const auto isOpen = [&](const Expr &row) { return errors({row}) >= limit; };
      const Value moved =
          op.loop(classes(), {p, qp}, std::bind_front(&Descent::step, this)).states[0];
      const Value next =
          op.map(shape, [&](const Indices &at) { return select(isOpen(at[0]), moved(at), p(at)); });
      const Value anyIsOpen =
          op.reduce(Op::Max, {}, {shape[0]}, [&](const Indices &, const Indices &row) {
            return cast(DType::Int32, isOpen(row[0]));
          });
      return Builder::LoopValues{{next}, {}, op.measure(anyIsOpen, {0, 1})[0] > 0};
    };
    return op.loop(mostSweeps, {uniform}, sweep).states[0];
  }

private:
  const Expr &classes() const { return shape[1]; }

  Value timesQ(const Value &p) {
    return op.reduce(Op::Add, shape, {classes()}, [&](const Indices &at, const Indices &j) {
      return q(concat(at, j)) * p({at[0], j[0]});
    });
  }

  Value objective(const Value &p, const Value &qp) {
    return rows.reduce(op, Op::Add, [&](const Indices &at) { return p(at) * qp(at); });
  }

  /// At the minimum, each entry of Qp equals pᵀQp.
  Value errorsOf(const Value &p, const Value &qp) {
    const Value pqp = objective(p, qp);
    return rows.reduce(op, Op::Max, [&](const Indices &at) { return abs(qp(at) - pqp({at[0]})); });
  }

  /// Moves the probability of one class, and scales all so that they sum to 1 again.
  Builder::LoopValues step(const Expr &trip, const Values &states) {
    const Value &p = states[0], &qp = states[1];
    const Value pqp = objective(p, qp);
    const Expr moved = trip % classes();
    const auto change = [&](const Expr &row) {
      return (pqp({row}) - qp({row, moved})) / q({row, moved, moved});
    };
    const auto updated = [&](const Value &x, const Builder::Element &direction) {
      return op.map(shape, [&](const Indices &at) {
        return (x(at) + change(at[0]) * direction(at)) / (1 + change(at[0]));
      });
    };
    return {
        {updated(p, [&](const Indices &at) { return cast(DType::Float32, equal(at[1], moved)); }),
         updated(qp, [&](const Indices &at) { return q({at[0], moved, at[1]}); })}};
  }

  OpContext &op;
  Shape shape;
  Rows rows;
  /// [row, class, class].
  Value q;
};

} // namespace

Value coupledProbabilities(OpContext &op, const Value &against) {
  return Descent(op, against).run();
}

} // namespace modelc
