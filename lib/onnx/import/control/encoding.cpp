#include "onnx/import/control/encoding.h"

#include "onnx/import/axes.h"
#include "onnx/import/control/choices.h"
#include "onnx/import/control/packed_sequence.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// A value with more ranks than this is taken to gain an axis on every trip.
constexpr size_t maxCases = 6;

Value takeFirst(std::span<const Value> &tensors) {
  const Value first = tensors.front();
  tensors = tensors.subspan(1);
  return first;
}

/// A placeholder of zeros. It keeps the defined extents, so that they are the same on every path.
Value blank(OpContext &op, DType type, Shape shape) {
  for (Expr &extent : shape)
    extent = extent.defined() ? max(extent, 0) : 0;
  return op.map(shape, [&](const Indices &) { return cast(type, 0); });
}

Values partsOf(const PackedSequence &sequence) {
  return sequence.isRagged() ? Values{sequence.data, sequence.extents, sequence.offsets}
                             : Values{sequence.data};
}

/// Encodes a condition as a tensor's extent, 0 or 1, which the host knows without waiting for a
/// GPU.
Value toFlag(OpContext &op, const Expr &condition) {
  return blank(op, DType::UInt8, {select(condition, 1, 0)});
}

Expr fromFlag(const Value &flag) { return flag.size() > 0; }

} // namespace

InnerSymbols::InnerSymbols(const std::vector<Node> &nodes, const Expr &iteration) {
  if (iteration.isMeasured())
    tokens.insert(iteration.source());
  for (const Node &node : nodes)
    for (const Value &value : valuesDefined(node))
      if (value.isToken())
        tokens.insert(value);
}

bool InnerSymbols::occurIn(const Exprs &expressions) const {
  return std::ranges::any_of(collect(expressions, Op::Symbol),
                             [&](const Expr &symbol) { return tokens.contains(symbol.source()); });
}

Encoding::Case Encoding::Case::of(const Operand &operand, const InnerSymbols &inner) {
  const auto typeOf = [&](const Value &tensor, Shape shape) {
    for (Expr &extent : shape)
      if (extent.defined() && inner.occurIn({extent}))
        extent = Expr();
    return TensorType{tensor.dtype(), std::move(shape)};
  };
  if (isStrings(operand))
    throw modelError("strings are unsupported as the result of a branch or the state of a loop");
  if (const auto *packed = std::get_if<PackedSequence>(&operand))
    return {Kind::Packed, {}, typeOf(packed->data, packed->shape), packed->isRagged()};
  if (const Value tensor = tensorOf(operand); tensor.defined())
    return {Kind::Tensor, {typeOf(tensor, tensor.shape())}};
  if (!modelc::isSequence(operand))
    return {};

  const Values &elements = std::get<Sequence>(operand).elements;
  Case list{Kind::List};
  for (const Value &element : elements)
    list.tensors.push_back(typeOf(element, element.shape()));
  const auto isLikeFirst = [&](const Value &element) {
    return element.dtype() == elements[0].dtype() && element.rank() == elements[0].rank();
  };
  if (elements.empty() || !std::ranges::all_of(elements, isLikeFirst))
    return list;
  Shape shape = elements[0].shape();
  for (const Value &element : elements)
    shape = commonShape(shape, element.shape());
  list.element = typeOf(elements[0], shape);
  list.isRagged = shape != elements[0].shape();
  return list;
}

bool Encoding::Case::isListLike(const Case &other) const {
  return kind == other.kind && kind != Kind::Packed &&
         std::ranges::equal(tensors, other.tensors, [](const TensorType &a, const TensorType &b) {
           return a.dtype == b.dtype && a.shape.size() == b.shape.size();
         });
}

bool Encoding::Case::canHold(const Case &other) const {
  if (isListLike(other))
    return true;
  const auto canBePacked = [](const Case &c) {
    return c.isSequence() && (c.element || c.tensors.empty());
  };
  return canBePacked(*this) && canBePacked(other) &&
         (!element || !other.element ||
          (element->dtype == other.element->dtype &&
           element->shape.size() == other.element->shape.size()));
}

void Encoding::Case::widen(const Case &other) {
  if (!isListLike(other)) {
    kind = Kind::Packed;
    tensors.clear();
  }
  isRagged = isRagged || other.isRagged;
  if (element && other.element)
    element->shape = commonShape(element->shape, other.element->shape);
  else if (other.element)
    element = other.element;
}

Values Encoding::Case::encode(OpContext &op, const Operand &operand) const {
  if (kind == Kind::Nothing)
    return {};
  if (kind == Kind::Tensor)
    return {tensorOf(operand)};
  const auto *list = std::get_if<Sequence>(&operand);
  if (kind == Kind::List)
    return list->elements;
  if (list && list->elements.empty())
    return blanks(op);
  const PackedSequence sequence =
      list ? packed(op, list->elements) : std::get<PackedSequence>(operand);
  return partsOf(isRagged ? asRagged(op, sequence) : sequence);
}

Values Encoding::Case::blanks(OpContext &op) const {
  if (kind == Kind::Packed) {
    const Value empty = blank(op, element->dtype, inserted(element->shape, 0, 0));
    return partsOf(isRagged ? asRagged(op, slicesOf(empty)) : slicesOf(empty));
  }
  Values values;
  for (const TensorType &tensor : tensors)
    values.push_back(blank(op, tensor.dtype, tensor.shape));
  return values;
}

Operand Encoding::Case::decode(std::span<const Value> &rest) const {
  if (kind == Kind::Nothing)
    return Value();
  if (kind == Kind::Tensor)
    return takeFirst(rest);
  if (kind == Kind::Packed && isRagged)
    return PackedSequence{takeFirst(rest), element->shape, takeFirst(rest), takeFirst(rest)};
  if (kind == Kind::Packed)
    return slicesOf(takeFirst(rest));
  Sequence list;
  while (list.elements.size() < tensors.size())
    list.elements.push_back(takeFirst(rest));
  return list;
}

size_t Encoding::findCase(const Case &wanted) const {
  return std::ranges::find_if(cases, [&](const Case &c) { return c.canHold(wanted); }) -
         cases.begin();
}

bool Encoding::include(const Operand &operand, const InnerSymbols &inner) {
  const std::vector<Case> before = cases;
  for (const Alternative &alternative : alternativesOf(operand)) {
    const Case wanted = Case::of(alternative.operand, inner);
    for (const Case &other : cases)
      if (other.kind == Case::Kind::Tensor && wanted.kind == other.kind &&
          wanted.tensors[0].dtype != other.tensors[0].dtype)
        throw modelError("a result is {} or {}, depending on the path, but its type must not vary",
                         other.tensors[0].dtype, wanted.tensors[0].dtype)
            .withNote(
                "if dynamic dimensions or inputs decide which, fix them with --dim or --const");
    if (const size_t found = findCase(wanted); found < cases.size())
      cases[found].widen(wanted);
    else
      cases.push_back(wanted);
  }
  if (cases.size() > maxCases)
    throw modelError("a result may have over {} different ranks, or elements of different ranks, "
                     "which is unsupported when the path is not known until the model runs",
                     maxCases)
        .withNote("fix what decides the path with --const or --dim");
  return cases != before;
}

Values Encoding::encode(OpContext &op, const Operand &operand) const {
  std::vector<std::optional<Values>> encoded(cases.size());
  Exprs holds(cases.size(), false);
  for (const Alternative &alternative : alternativesOf(operand)) {
    const size_t i = findCase(Case::of(alternative.operand, {}));
    const Values parts = cases.at(i).encode(op, alternative.operand);
    encoded[i] = encoded[i] ? selected(op, alternative.holds, parts, *encoded[i]) : parts;
    holds[i] = holds[i] | alternative.holds;
  }
  Values tensors;
  for (size_t i = 0; i < cases.size(); ++i) {
    tensors = concat(std::move(tensors), encoded[i] ? *encoded[i] : cases[i].blanks(op));
    if (i + 1 < cases.size())
      tensors.push_back(toFlag(op, holds[i]));
  }
  return tensors;
}

Operand Encoding::decode(std::span<const Value> &tensors, const std::string &cause) const {
  std::vector<Alternative> alternatives;
  Expr noneSoFar = true;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Operand operand = cases[i].decode(tensors);
    const Expr holds = i + 1 < cases.size() ? fromFlag(takeFirst(tensors)) : true;
    alternatives.push_back({noneSoFar & holds, operand});
    noneSoFar = noneSoFar & !holds;
  }
  return oneOf(std::move(alternatives), cause);
}

Values encodeAll(OpContext &op, const std::vector<Encoding> &encodings, const Operands &operands) {
  Values tensors;
  for (const auto &[encoding, operand] : std::views::zip(encodings, operands))
    tensors = concat(std::move(tensors), encoding.encode(op, operand));
  return tensors;
}

Operands decodeAll(const std::vector<Encoding> &encodings, const Values &tensors,
                   const std::string &cause) {
  std::span<const Value> rest = tensors;
  Operands operands;
  for (const Encoding &encoding : encodings)
    operands.push_back(encoding.decode(rest, cause));
  return operands;
}

} // namespace modelc
