// Operators that make a tensor from attributes, shapes or a few numbers.
#include "ir/tensor/onnx_types.h"
#include "ir/tensor/string_tensor.h"
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"

#include <algorithm>

namespace modelc {
namespace {

Tensor constantValue(const OpContext &op) {
  for (const std::string_view name : {"value", "sparse_value"})
    if (const auto tensor = op.findAttr<Tensor>(name))
      return *tensor;
  if (const auto real = op.findAttr<double>("value_float"))
    return Tensor::ofReals(DType::Float32, {}, {*real});
  if (const auto reals = op.findAttr<Reals>("value_floats"))
    return Tensor::ofReals(DType::Float32, {std::ssize(*reals)}, *reals);
  if (const auto integer = op.findAttr<int64_t>("value_int"))
    return Tensor::ofIntegers(DType::Int64, {}, {*integer});
  if (const auto integers = op.findAttr<Ints>("value_ints"))
    return Tensor::ofIntegers(DType::Int64, {std::ssize(*integers)}, *integers);
  if (const auto text = op.findAttr<std::string>("value_string"))
    return packStrings({}, {&*text, 1});
  if (const auto texts = op.findAttr<Strings>("value_strings"))
    return packStrings({std::ssize(*texts)}, *texts);
  throw modelError("it has no value");
}

Operands importConstant(OpContext &op) { return {toOperand({"constant", constantValue(op)})}; }

Value importConstantOfShape(OpContext &op) {
  const Tensor value = op.findAttr<Tensor>("value").value_or(Tensor(DType::Float32, {}));
  op.require(!value.holdsStrings(), "the value cannot be a string");
  op.require(value.size() == 1, "the value must have one element, not {}", value.size());
  return op.map(op.shapeInput(0),
                [&](const Indices &) { return constant(value.dtype(), value.at(0)); });
}

Value importShape(OpContext &op) {
  const Shape shape = op.input(0).shape();
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t end = bound(op.attr("end", rank));
  const Shape part = drop(take(shape, end), std::min(bound(op.attr("start", 0)), end));
  return op.fromElements(DType::Int64, {part.size()}, part);
}

Value importSize(OpContext &op) { return op.fromElements(DType::Int64, {}, {op.input(0).size()}); }

/// An integer, or a float that was converted from one, as an Index.
std::optional<Expr> wholeNumber(const Expr &e) {
  if (!isFloat(e.dtype()) || (e.isConstant() && cast(e.dtype(), cast(DType::Int32, e)) == e))
    return cast(DType::Index, e);
  if (e.op() == Op::Cast && e.operand(0).dtype() == DType::Index)
    return e.operand(0);
  return std::nullopt;
}

Expr rangeLength(OpContext &op, const Expr &start, const Expr &limit, const Expr &delta) {
  op.require(!equal(delta, 0), "the step is 0");
  const auto first = wholeNumber(start), end = wholeNumber(limit), step = wholeNumber(delta);
  if (first && end && step)
    return max(ceilDiv(select(*step > 0, *end - *first, *first - *end), abs(*step)), 0);
  const auto real = [](const Expr &e) { return cast(DType::Float64, e); };
  return max(cast(DType::Index, unary(Op::Ceil, (real(limit) - real(start)) / real(delta))), 0);
}

Value importRange(OpContext &op) {
  const Expr start = op.scalarInput(0), delta = op.scalarInput(2);
  const Shape shape =
      op.measuredShape({rangeLength(op, start, op.scalarInput(1), delta)}, "the length");
  const DType type = start.dtype();
  return op.map(shape, [&](const Indices &at) {
    return cast(type, widen(start) + cast(arithmeticType(type), at[0]) * widen(delta));
  });
}

Value importEyeLike(OpContext &op) {
  const Value x = op.inputOfRank(0, 2);
  const DType type = op.findAttr<int64_t>("dtype").transform(toDType).value_or(x.dtype());
  const int64_t diagonal = op.attr("k", 0);
  return op.map(x.shape(),
                [&](const Indices &at) { return cast(type, equal(at[1] - at[0], diagonal)); });
}

Value importOneHot(OpContext &op) {
  const Value indices = op.input(0), values = op.inputOfShape(2, {2}, "pair of values");
  const Expr depth = op.scalarIndex(1);
  op.require(depth > 0, "the depth must be positive, not {}", depth);
  const size_t axis = toAxis(op.attr("axis", -1), indices.rank() + 1);
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, depth);
  return op.map(shape, [&](const Indices &at) {
    const Expr index = cast(DType::Index, indices(without(at, {axis})));
    const Expr hot = op.opset() < 11 ? index : fromEnd(index, depth);
    return select(equal(hot, at[axis]), values({1}), values({0}));
  });
}

} // namespace

Operators generatorOperators() {
  return {
      {"Constant", importConstant}, {"ConstantOfShape", importConstantOfShape},
      {"EyeLike", importEyeLike},   {"OneHot", importOneHot},
      {"Range", importRange},       {"Shape", importShape},
      {"Size", importSize},
  };
}

} // namespace modelc
