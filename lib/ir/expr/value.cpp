#include "ir/expr/value.h"

#include "ir/expr/expr_node.h"
#include "ir/expr/shape.h"
#include "support/error.h"

#include <algorithm>

namespace modelc {

struct Value::Data {
  std::string name;
  DType type;
  Shape shape;
  Exprs elements;
  std::optional<Tensor> constant;
};

Value::Value(std::string name, DType type, Shape shape, Exprs elements)
    : data(std::make_shared<Data>(std::move(name), type, std::move(shape), std::move(elements))) {}

Value::Value(std::string name, Tensor constant)
    : Value(std::move(name), constant.dtype(), toShape(constant.extents())) {
  data->constant = std::move(constant);
}

const std::string &Value::name() const { return data->name; }
void Value::rename(std::string name) const { data->name = std::move(name); }
DType Value::dtype() const { return data->type; }
const Shape &Value::shape() const { return data->shape; }
Expr Value::size() const { return product(shape()); }
const Tensor *Value::constant() const { return data->constant ? &*data->constant : nullptr; }

bool Value::hasMeasuredShape() const { return std::ranges::any_of(shape(), &Expr::isMeasured); }

std::optional<Expr> Value::knownElement(int64_t position) const {
  if (position < 0)
    return std::nullopt;
  if (data->constant && position < data->constant->size())
    return modelc::constant(dtype(), data->constant->at(position));
  if (position < std::ssize(data->elements))
    return data->elements[position];
  return std::nullopt;
}

Expr Value::operator()(Indices indices) const {
  invariant(indices.size() == rank(), "a load needs one index per axis");
  for (size_t i = 0; i < rank(); ++i)
    if (shape()[i].is(1) && !indices[i].checksIndices())
      indices[i] = 0;
  return load(*this, std::move(indices), true, 1);
}

Expr Value::at(const Expr &offset, int lanes, const Expr &predicate) const {
  return load(*this, {offset}, predicate, lanes);
}

Expr load(const Value &source, Indices indices, const Expr &predicate, int lanes) {
  for (const Expr &index : indices)
    invariant(index.dtype() == DType::Index && index.lanes() == 1, "an index is not an Index");
  const auto zero = [&] { return splat(cast(source.dtype(), 0), lanes); };
  const Expr condition = uniformValue(predicate).value_or(predicate);
  if (condition.is(0))
    return zero();

  if (lanes == 1 && std::ranges::all_of(indices, &Expr::isConstant)) {
    const Expr position = indices.size() == 1 ? indices[0] : flatten(indices, source.shape());
    if (const auto element = source.knownElement(position.asInteger().value_or(-1)))
      return select(condition, *element, zero());
  }
  indices.insert(indices.begin(), condition);
  return intern({.op = Op::Load,
                 .dtype = source.dtype(),
                 .lanes = lanes,
                 .operands = std::move(indices),
                 .source = source});
}

std::string typeName(const Value &value) {
  return fmt::format("{}{}", value.dtype(), toString(value.shape()));
}

} // namespace modelc
