#include "ir/graph/builder.h"

#include "ir/expr/combine.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/run_seed.h"
#include "ir/expr/shape.h"
#include "ir/graph/forest.h"
#include "support/error.h"

#include <algorithm>

namespace modelc {
namespace {

/// Enough for a shape, or for the pads of a tensor, at any realistic rank.
constexpr int64_t maxKnownElements = 64;

std::optional<int64_t> smallSize(const Shape &shape) {
  if (!staticExtents(shape))
    return std::nullopt;
  const int64_t size = elementCount(*staticExtents(shape));
  return size <= maxKnownElements ? std::optional(size) : std::nullopt;
}

/// The element at each position, if there are few and all follow from the symbols.
std::optional<Exprs> enumerate(const Shape &shape, const Builder::Element &element) {
  const std::optional<int64_t> size = smallSize(shape);
  if (!size)
    return std::nullopt;
  Exprs elements;
  for (int64_t position = 0; position < *size; ++position) {
    const Expr &e = elements.emplace_back(element(unflatten(position, shape)));
    if (e.readsMemory() || e.checksIndices() || dependsOn(e, runSeed()))
      return std::nullopt;
  }
  return elements;
}

Expr widen(const Expr &e) { return cast(arithmeticType(e.dtype()), e); }

Map wholeOf(const Value &x, std::string_view prefix) {
  const Exprs axes = makeAxes(prefix, x.shape());
  return {axes, x(axes)};
}

} // namespace

std::optional<Exprs> knownElements(const Value &value) {
  return enumerate(value.shape(), [&](const Indices &at) { return value(at); });
}

Node makeIdentity(const Value &value, const Origin &origin) {
  Builder builder(origin);
  const Value output = builder.copy(value);
  return {Composite{"Identity", {}, builder.takeNodes(), 1}, {value}, {output}, {origin}};
}

std::string Builder::freshName() { return fmt::format("{}.{}", origin.name, nameCount++); }

Value Builder::append(Operation operation, Values inputs, Value output) {
  nodes.push_back({std::move(operation), std::move(inputs), {output}, {origin}});
  return output;
}

Value Builder::appendComputed(Operation operation, DType type, const Shape &shape) {
  Values inputs = loadedValues(expressionsOf(operation));
  return append(std::move(operation), std::move(inputs), Value(freshName(), type, shape));
}

Value Builder::map(const Shape &shape, const Element &element) {
  Map map{.axes = makeAxes("i", shape)};
  map.value = element(indicesAlong(map.axes));
  if (map.value.dtype() == DType::Index)
    map.value = cast(DType::Int64, map.value);
  const DType type = map.value.dtype();
  if (const auto elements = enumerate(shape, [&](const Indices &at) { return map.at(at); }))
    return fromElements(type, shape, *elements);
  return appendComputed(std::move(map), type, shape);
}

Value Builder::fromElements(DType type, const Shape &shape, const Exprs &elements) {
  Exprs typed;
  for (const Expr &element : elements)
    typed.push_back(cast(type, element));
  if (std::ranges::all_of(typed, &Expr::isConstant)) {
    Tensor tensor(type, staticExtents(shape).value());
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.set(i, typed[i].scalar());
    return {freshName(), std::move(tensor)};
  }

  Map map{makeAxes("i", shape), typed[0]};
  const Expr position = flatten(map.axes, shape);
  for (size_t i = 1; i < typed.size(); ++i)
    map.value = select(equal(position, i), typed[i], map.value);
  if (map.value.readsMemory())
    return appendComputed(std::move(map), type, shape);
  return append(std::move(map), {}, Value(freshName(), type, shape, std::move(typed)));
}

Value Builder::copy(const Value &x) {
  return appendComputed(wholeOf(x, "i"), x.dtype(), x.shape());
}

Value Builder::reshape(const Value &x, const Shape &shape) {
  if (x.constant() && staticExtents(shape))
    return {freshName(), x.constant()->reshaped(*staticExtents(shape))};
  return map(shape, [&](const Indices &at) { return x(unflatten(flatten(at, shape), x.shape())); });
}

Value Builder::concatenate(const Values &parts, size_t axis) {
  Shape shape = parts.front().shape();
  shape[axis] = 0;
  for (const Value &part : parts)
    shape[axis] = shape[axis] + part.shape()[axis];

  const auto element = [&](Indices at) {
    auto part = parts.begin();
    for (; (at[axis] >= part->shape()[axis]).is(1); ++part)
      at[axis] = at[axis] - part->shape()[axis];
    return (*part)(at);
  };
  const DType type = parts.front().dtype();
  if (std::ranges::all_of(parts,
                          [](const Value &part) { return smallSize(part.shape()).has_value(); }))
    if (const auto elements = enumerate(shape, element))
      return fromElements(type, shape, *elements);
  return append(Concat{axis}, parts, Value(freshName(), type, shape));
}

Value Builder::reduce(Op combiner, const Shape &shape, const Shape &reduced,
                      const Body<Expr> &element) {
  // The product of a shape is itself a dimension.
  if (product(shape).is(1)) {
    const Indices zeros(shape.size(), 0);
    const auto parts = enumerate(reduced, [&](const Indices &at) { return element(zeros, at); });
    if (parts && !parts->empty() && isInteger(parts->front().dtype()))
      return map(shape, [&](const Indices &) { return combine(combiner, *parts); });
  }
  return reduce(shape, reduced, [&](const Indices &at, const Indices &term) {
    return std::vector{Accumulator::of(combiner, element(at, term))};
  })[0];
}

Values Builder::reduce(const Shape &shape, const Shape &reduced,
                       const Body<std::vector<Accumulator>> &body) {
  Reduce reduce{.axes = makeAxes("i", shape), .reduced = makeAxes("r", reduced)};
  reduce.accumulators = body(indicesAlong(reduce.axes), indicesAlong(reduce.reduced));
  Values outputs;
  for (Accumulator &accumulator : reduce.accumulators) {
    const DType type = accumulator.variable.dtype();
    invariant(type != DType::Index && !isStorageOnly(type), "an accumulator of an unsuitable type");
    accumulator.initial = cast(type, accumulator.initial);
    accumulator.next = cast(type, accumulator.next);
    outputs.emplace_back(freshName(), type, shape);
  }
  Values inputs = loadedValues(expressionsOf(reduce));
  nodes.push_back({std::move(reduce), std::move(inputs), outputs, {origin}});
  return outputs;
}

Value Builder::matMul(const Shape &shape, const Shape &reduced, const Body<Expr> &lhs,
                      const Body<Expr> &rhs) {
  MatMul matMul{.axes = makeAxes("i", shape), .reduced = makeAxes("r", reduced)};
  matMul.lhs = widen(lhs(indicesAlong(matMul.axes), indicesAlong(matMul.reduced)));
  matMul.rhs = widen(rhs(indicesAlong(matMul.axes), indicesAlong(matMul.reduced)));
  const DType type = (matMul.lhs * matMul.rhs).dtype();
  return appendComputed(std::move(matMul), type, shape);
}

Value Builder::conv(const Shape &shape, const Value &image, const Value &filter,
                    std::vector<Window> windows, int64_t groups) {
  Conv conv{shape, wholeOf(image, "x"), wholeOf(filter, "w"), std::move(windows), groups};
  conv.image.value = widen(conv.image.value);
  conv.filter.value = widen(conv.filter.value);
  return appendComputed(std::move(conv), arithmeticType(image.dtype()), shape);
}

Value Builder::treeEnsemble(const Value &features, std::shared_ptr<const Forest> forest) {
  TreeEnsemble trees{wholeOf(features, "x"), std::move(forest)};
  const DType type = trees.forest->dtype();
  trees.features.value = cast(type, trees.features.value);
  return appendComputed(trees, type, trees.shape());
}

Value Builder::scan(const Shape &shape, const std::function<Accumulator(const Indices &)> &body) {
  const Value totals = reduce({shape.begin(), shape.end() - 1}, {shape.back()},
                              [&](const Indices &at, const Indices &position) {
                                return std::vector{body(concat(at, position))};
                              })[0];
  std::get<Reduce>(nodes.back().operation).isRunning = true;
  return nodes.back().outputs[0] = Value(totals.name(), totals.dtype(), shape);
}

Value Builder::scatter(const Value &base, const Shape &independent, const Shape &ordered,
                       std::optional<Op> combiner, const Body<Update> &update) {
  Scatter scatter{
      .axes = makeAxes("i", independent), .ordered = makeAxes("r", ordered), .combiner = combiner};
  auto [indices, value] = update(indicesAlong(scatter.axes), indicesAlong(scatter.ordered));
  scatter.indices = std::move(indices);
  scatter.update = cast(base.dtype(), value);
  Values inputs = concat({base}, loadedValues(expressionsOf(scatter)));
  return append(std::move(scatter), std::move(inputs),
                Value(freshName(), base.dtype(), base.shape()));
}

} // namespace modelc
