// Generators that combine the elements of rows or of windows.
#include "random/generators.h"

#include <fmt/ranges.h>

#include <cmath>

namespace modelc::test {
namespace {

/// Besides a row's additions: those of a function, a division and a few products.
constexpr double roundingsAroundSum = 16;

/// Half of the time, the last.
int64_t anyAxis(Draft &draft, const Operand &x) {
  return draft.oneIn(2) ? x.rank() - 1 : draft.below(x.rank());
}

Arithmetic sumOf(const Operand &x, double count) {
  return {count * x.error, count * x.largest, count, x.unit};
}

Arithmetic meanOf(const Operand &x, double count) { return {x.error, x.largest, count + 2}; }

Operand reduce(Draft &draft, const Operand &x) {
  std::vector<int64_t> axes = draft.permutation(x.rank());
  axes.resize(draft.between(1, x.rank()));
  if (draft.oneIn(2))
    axes = {anyAxis(draft, x)};
  double count = 1;
  for (const int64_t axis : axes)
    count *= draft.most(x.shape[axis]);

  const std::string kind =
      draft.pick({"Sum", "Sum", "Mean", "Mean", "Max", "Min", "L1", "Prod", "L2", "LogSumExp"});
  const std::string operation = fmt::format("Reduce{}<keepdims={}>", kind, draft.below(2));
  const Operands operands{x, draft.integers(axes)};
  if (kind == "Max" || kind == "Min")
    return draft.move(operation, operands);
  if (kind == "Sum" || kind == "L1" || kind == "Mean")
    return draft.compute(operation, operands, kind == "Mean" ? meanOf(x, count) : sumOf(x, count));
  require(isFloat(x.type) == (kind != "Prod"));
  const double roundings = count + roundingsAroundSum;
  return draft.compute(operation, operands,
                       kind == "L2" ? Arithmetic{std::sqrt(count) * x.error, 0, roundings}
                                    : Arithmetic{x.error, x.largest + 1, roundings});
}

Operand findExtremes(Draft &draft, const Operand &x) {
  const int64_t axis = anyAxis(draft, x), flag = draft.below(2);
  if (draft.oneIn(3)) {
    const int64_t count = draft.edgeExtent(std::min<int64_t>(draft.least(x.shape[axis]), 17));
    return draft.pick(draft.exact(fmt::format("TopK<axis={},largest={}>", axis, flag),
                                  {x, draft.integers({count})}, 2));
  }
  const std::string name = draft.pick({"ArgMax", "ArgMin"});
  return draft.exact(fmt::format("{}<axis={},select_last_index={}>", name, axis, flag), {x});
}

Operand runningSum(Draft &draft, const Operand &x) {
  const int64_t axis = anyAxis(draft, x), isExclusive = draft.below(2);
  const std::string operation =
      fmt::format("CumSum<exclusive={},reverse={}>", isExclusive, draft.below(2));
  return draft.compute(operation, {x, draft.scalar(DType::Int64, axis)},
                       sumOf(x, draft.most(x.shape[axis])));
}

Operand softmaxOrItsLog(Draft &draft, const Operand &x) {
  const int64_t axis = anyAxis(draft, x);
  if (!draft.oneIn(4))
    return softmax(draft, x, axis);
  return draft.compute(fmt::format("LogSoftmax<axis={}>", axis), {x},
                       {2 * x.error, 1, draft.most(x.shape[axis]) + roundingsAroundSum});
}

/// With an epsilon of 1, a deviation is at least 1, and nothing is magnified by much.
Operand normalize(Draft &draft, const Operand &x) {
  const bool isOfImage = x.rank() >= 3 && draft.oneIn(2);
  const std::string name = isOfImage ? draft.pick({"InstanceNormalization<", "GroupNormalization<"})
                                     : draft.pick({"LayerNormalization<", "RMSNormalization<"});
  const int64_t groups = draft.pick({1, 2, 3, 4});
  const Shape shape{isOfImage ? x.shape[1] : x.shape.back()};
  Operands operands{x, draft.fresh(x.type, shape), draft.fresh(x.type, shape)};
  if (name.starts_with("RMS"))
    operands.pop_back();

  Expr length = isOfImage ? product({x.shape.begin() + 2, x.shape.end()}) : x.shape.back();
  if (name.starts_with("Group"))
    length = length * x.shape[1] / groups;
  const double count = draft.most(length);
  const double normalized = std::min(std::sqrt(count), 2 * x.largest), gain = operands[1].largest;
  return draft.compute(
      name + (name.starts_with("Group") ? fmt::format("num_groups={},", groups) : "") +
          "epsilon=1.0>",
      operands,
      {2 * (1 + normalized) * gain * x.error,
       ((x.largest + normalized) * gain) + operands.back().largest, count + roundingsAroundSum});
}

Operand pool(Draft &draft, const Operand &x) {
  if (draft.oneIn(6)) {
    const double count = draft.most(product({x.shape.begin() + 2, x.shape.end()}));
    return draft.compute("GlobalAveragePool", {x}, meanOf(x, count));
  }
  const SlidingWindow window = randomWindow(draft, x);
  const std::string attributes =
      fmt::format("{},ceil_mode={:d}", window.attributes, draft.oneIn(4));
  if (draft.oneIn(6))
    return draft.pick(draft.exact(fmt::format("MaxPool<{}>", attributes), {x}, 2));
  if (draft.oneIn(2))
    return draft.move(fmt::format("MaxPool<{}>", attributes), {x});
  return draft.compute(
      fmt::format("AveragePool<{},count_include_pad={}>", attributes, draft.below(2)), {x},
      meanOf(x, elementCount(window.kernel)));
}

} // namespace

/// An error of at most d in each score changes each result by at most d/2.
Operand softmax(Draft &draft, const Operand &x, int64_t axis) {
  return draft.compute(
      fmt::format("Softmax<axis={}>", axis), {x},
      {x.error / 2, 0, draft.most(x.shape[axis]) + (2 * x.largest) + roundingsAroundSum});
}

Generators reductionGenerators() {
  return {{"reduce", reduce, 8, numberTypes(), 1, 4},
          {"find extremes", findExtremes, 2, numberTypes()},
          {"running sum", runningSum, 1, numberTypes()},
          {"softmax", softmaxOrItsLog, 4, floatTypes()},
          {"normalize", normalize, 4, floatTypes(), 1, 4},
          {"pool", pool, 4, concat(floatTypes(), {DType::Int8, DType::UInt8}), 3, 4}};
}

} // namespace modelc::test
