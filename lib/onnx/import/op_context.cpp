#include "onnx/import/op_context.h"

#include "interpreter/interpreter.h"
#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {

namespace {

/// Far more entries than a list of sizes has, and few enough to handle one by one.
constexpr int64_t maxListLength = 4096;
/// Beyond any extent, and far from overflowing when a few are added.
constexpr Interval anyPosition{-(int64_t{1} << 40), int64_t{1} << 40};

/// Elements that are not known when compiling are loads.
Exprs firstElements(const ElementTracer &tracer, const Value &list, int64_t count) {
  Exprs elements;
  for (int64_t i = 0; i < count; ++i) {
    const Expr source = tracer.origin(list, i);
    elements.push_back(source.readsMemory() ? elementAt(list, i) : source);
  }
  return elements;
}

/// For a list of positions whose length depends on the data, as that of `offsets[i : i + 1]` does.
/// It must be as long as the lists that go with it, or else have one entry.
Exprs positionsOfMeasuredLength(OpContext &op, const Value &list) {
  int64_t length = 1;
  for (const Value &other : op.inputs() | std::views::drop(1))
    if (other.defined() && other.size().isConstant() && provably(other.size() <= maxListLength))
      length = *other.size().asInteger();
  op.require(equal(list.size(), length),
             "'{}' must have {}; where the data decides its length, only the node's axes can say "
             "otherwise",
             printable(list.name()), counted(length, "entry", "entries"));
  return firstElements(op.enclosing().tracer, list, length);
}

} // namespace

OpContext::OpContext(const Origin &origin, const SourceNode &node, Operands operands,
                     const Opsets &opsets, const EnclosingGraph &enclosing)
    : Builder(origin), node(node), given(std::move(operands)),
      tensors(given | std::views::transform(tensorOf) | std::ranges::to<Values>()), opsets(opsets),
      place(origin.position), enclosingGraph(enclosing) {}

bool OpContext::hasInput(size_t position) const {
  return position < tensors.size() && tensors[position].defined();
}

bool OpContext::isState(size_t position) const {
  return std::ranges::contains(enclosingGraph.section.states, input(position));
}

bool OpContext::wantsOutput(size_t position) const {
  return position < outputCount() && !node.outputs[position].empty();
}

Value OpContext::inputOfRank(size_t position, size_t rank) const {
  Value x = input(position);
  if (x.rank() != rank)
    throw modelError("'{}' must have rank {}, not {}", printable(x.name()), rank, x.rank());
  return x;
}

Value OpContext::inputOfRankAtLeast(size_t position, size_t rank) const {
  Value x = input(position);
  if (x.rank() < rank)
    throw modelError("'{}' must have rank {} or more, not {}", printable(x.name()), rank, x.rank());
  return x;
}

Value OpContext::inputOfShape(size_t position, const Shape &shape, std::string_view role) {
  Value x = input(position);
  if (x.defined())
    require(sameShape(x.shape(), shape), "the {} '{}' must have shape {}, not {}", role,
            printable(x.name()), toString(shape), toString(x.shape()));
  return x;
}

Expr OpContext::scalarInput(size_t position) {
  const Value x = input(position);
  require(equal(x.size(), 1), "'{}' must have one element, but has shape {}", printable(x.name()),
          toString(x.shape()));
  return x(Indices(x.rank(), 0));
}

Exprs OpContext::listInput(size_t position) const {
  const Value x = input(position);
  const std::optional<int64_t> length = x.size().asInteger();
  if (!length)
    throw modelError("the length of '{}' must be known when compiling", printable(x.name()))
        .withNote("fix the dimensions that it depends on with --dim NAME=N");
  if (*length > maxListLength && !x.constant())
    throw modelError("'{}' has {} entries, which is too many", printable(x.name()), *length);
  return firstElements(enclosingGraph.tracer, x, *length);
}

Exprs OpContext::positionInput(size_t position) {
  // An element is measured once, so that the extents which come from it are provably equal.
  Substitution &symbols = enclosingGraph.section.measured;
  const auto source = [&](size_t i) { return enclosingGraph.tracer.origin(input(position), i); };
  Exprs elements = input(position).hasMeasuredShape()
                       ? positionsOfMeasuredLength(*this, input(position))
                       : listInput(position);
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = symbols.contains(source(i)) ? symbols.at(source(i))
                                              : facts().simplify(cast(DType::Index, elements[i]));
  elements = measured(elements, anyPosition);
  for (size_t i = 0; i < elements.size(); ++i)
    if (source(i).readsMemory())
      symbols.emplace(source(i), elements[i]);
  return elements;
}

Exprs OpContext::indexInput(size_t position) {
  const Exprs elements = listInput(position);
  Exprs indices = positionInput(position);
  for (const auto &[index, element] : std::views::zip(indices, elements))
    if (element.readsMemory())
      require(abs(index) <= largestExtent, "an entry of '{}' is beyond {} or its negative",
              printable(input(position).name()), largestExtent);
  return indices;
}

Shape OpContext::shapeInput(size_t position) {
  const Exprs entries = indexInput(position);
  Shape shape;
  for (const auto &[entry, element] : std::views::zip(entries, listInput(position))) {
    require(entry >= 0, "'{}' is {}, but sizes cannot be negative",
            printable(input(position).name()), toString(entries));
    shape.push_back(element.readsMemory() ? max(entry, 0) : entry);
  }
  return shape;
}

Expr OpContext::scalarPosition(size_t position) {
  const Expr element = cast(DType::Index, scalarInput(position));
  return input(position).size().is(1) ? positionInput(position)[0]
                                      : measured({element}, anyPosition)[0];
}

Expr OpContext::scalarIndex(size_t position) {
  scalarInput(position);
  return indexInput(position)[0];
}

Ints OpContext::constantInput(size_t position) const {
  Exprs elements = listInput(position);
  for (Expr &element : elements)
    element = cast(DType::Index, element);
  if (const std::optional<Ints> integers = staticExtents(elements))
    return *integers;
  throw modelError("'{}' must be constant, but is {}", printable(input(position).name()),
                   toString(elements))
      .withNote("fix the dimensions that it depends on with --dim NAME=N");
}

int64_t OpContext::constantScalar(size_t position) const {
  const Ints values = constantInput(position);
  if (values.size() != 1)
    throw modelError("'{}' must have one element, not {}", printable(input(position).name()),
                     values.size());
  return values[0];
}

std::optional<Exprs> OpContext::indicesFrom(std::string_view attribute, size_t position) {
  return hasInput(position) ? indexInput(position) : findAttr<Ints>(attribute).transform(toShape);
}

std::optional<Ints> OpContext::constantsFrom(std::string_view attribute, size_t position) const {
  return hasInput(position) ? constantInput(position) : findAttr<Ints>(attribute);
}

Exprs OpContext::measured(Exprs indices, Interval range) {
  Exprs unknown;
  std::ranges::copy_if(indices, std::back_inserter(unknown), &Expr::readsMemory);
  if (unknown.empty())
    return indices;
  const Exprs symbols =
      measure(folded(fromElements(DType::Int64, {unknown.size()}, unknown)), range);
  for (auto next = symbols.begin(); Expr &index : indices)
    if (index.readsMemory())
      index = *next++;
  return indices;
}

Shape OpContext::measuredShape(const Shape &extents, std::string_view role) {
  Shape shape = measured(extents, {-1, largestExtent + 1});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!extents[axis].readsMemory())
      continue;
    require(isWithin(shape[axis], largestExtent + 1), "{} must lie in 0..{}", role, largestExtent);
    shape[axis] = max(shape[axis], 0);
  }
  return shape;
}

std::vector<Node> OpContext::nodesSoFar() {
  std::vector<Node> built = takeNodes();
  revertTo(built);
  return built;
}

void OpContext::revertTo(const std::vector<Node> &earlier) {
  takeNodes();
  for (const Node &built : earlier)
    add(built);
}

Value OpContext::folded(const Value &x) {
  std::vector<Node> body = nodesSoFar();
  removeUnusedNodes(body, {x});
  const auto results = foldNode({Composite{.body = std::move(body)}, {}, {x}});
  return results ? Value(x.name(), results->front().value()) : x;
}

const SourceGraph &OpContext::subgraph(std::string_view name) const {
  const auto found = node.subgraphs.find(name);
  if (found == node.subgraphs.end())
    throw modelError("the attribute '{}' must be a graph", name);
  return *found->second;
}

double OpContext::attr(std::string_view name, double fallback) const {
  return findAttr<double>(name).value_or(fallback);
}

Ints OpContext::attr(std::string_view name, const Ints &fallback) const {
  Ints list = findAttr<Ints>(name).value_or(fallback);
  if (list.size() != fallback.size())
    throw modelError("the attribute '{}' must have {} entries, but is {}", name, fallback.size(),
                     toString(list));
  return list;
}

std::string OpContext::choice(std::string_view name, const Strings &choices) const {
  std::string chosen = findAttr<std::string>(name).value_or(choices.front());
  if (!std::ranges::contains(choices, chosen))
    throw modelError("the attribute '{}' is '{}', but must be one of {}", name, printable(chosen),
                     fmt::join(choices, ", "));
  return chosen;
}

void OpContext::addRequirement(Expr condition, const std::string &message) {
  if (condition.readsMemory())
    condition = equal(measured({select(condition, 1, 0)}, {0, 1})[0], 1);
  if (condition.is(0))
    throw modelError("{}", message);
  if (facts().proves(condition))
    return;
  const Requirement requirement{condition, fmt::format("{}: {}", describe(node), message)};
  // Not added to the facts here, since it may lie in a loop that makes no trip. The caller learns
  // the facts from the finished node.
  if (condition.isMeasured())
    return add(requirement);
  enclosingGraph.section.requirements.push_back(requirement);
  enclosingGraph.section.facts.learn(condition);
}

Expr OpContext::checkedIndex(const Value &source, const Expr &index, const Expr &extent,
                             const Expr &uses) {
  const std::string problem = fmt::format("an index in '{}' is out of range for an axis of size {}",
                                          printable(source.name()), extent);
  Expr position = cast(DType::Index, index);
  if (!position.readsMemory() && collect({position}, Op::Variable).empty()) {
    require(isWithin(position, extent) | equal(uses, 0), "{}", problem);
    return position;
  }
  require((extent > 0) | equal(uses, 0), "{}", problem);
  return checked(position, extent, fmt::format("{}: {}", describe(node), problem));
}

Value OpContext::pointwise(const Values &values,
                           const std::function<Expr(const Exprs &)> &function) {
  const Shape shape = broadcastShape(*this, values);
  return map(shape, [&](const Indices &at) {
    Exprs elements;
    for (const Value &value : values)
      elements.push_back(widen(loadBroadcast(value, shape, at, facts())));
    const Expr result = function(elements);
    return isFloat(result.dtype()) ? cast(values[0].dtype(), result) : result;
  });
}

Value OpContext::convert(DType type, const Value &x) {
  if (x.dtype() == type)
    return x;
  return map(x.shape(), [&](const Indices &at) { return cast(type, x(at)); });
}

/// Before opset 7, an attribute could say at which axis the second operand lines up.
Values OpContext::binaryOperands() {
  const Value a = input(0), b = input(1);
  if (!flag("broadcast") || !findAttr<int64_t>("axis"))
    return {a, b};
  Shape shape = b.shape();
  shape.resize(std::max(b.rank(), a.rank() - toAxis(attr<int64_t>("axis"), a.rank())), 1);
  return {a, reshape(b, shape)};
}

} // namespace modelc
