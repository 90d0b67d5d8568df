#include "onnx/ops/standard/strings.h"

#include "ir/tensor/onnx_types.h"
#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/search.h"

#include <algorithm>
#include <array>

namespace modelc {
namespace {

/// These only rearrange elements.
constexpr auto movers = std::to_array<std::string_view>(
    {"ai.onnx.ml.ArrayFeatureExtractor", "Compress", "Concat", "Expand", "Flatten", "Gather",
     "GatherElements", "GatherND", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose",
     "Unsqueeze", "Where"});
/// The importers of these take strings as they are.
constexpr auto readers =
    std::to_array<std::string_view>({"ai.onnx.ml.CategoryMapper", "ai.onnx.ml.LabelEncoder",
                                     "ai.onnx.ml.OneHotEncoder", "Identity", "StringConcat"});

const StringTensor &stringsOf(const OpContext &op, size_t position) {
  return std::get<StringTensor>(op.operands()[position]);
}

/// Runs the node's own importer with each string replaced by its number among all the operands'.
Values importOnNumbers(OpContext &op) {
  Values inputs = op.inputs();
  Expr count = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!isStrings(op.operands()[i]))
      continue;
    const Shape shape = stringsOf(op, i).shape();
    inputs[i] = op.map(shape, [&](const Indices &at) { return count + flatten(at, shape); });
    count = count + product(shape);
  }
  return inlineOperatorOutputs(op, op.source().opType, inputs, op.source().attributes,
                               op.outputCount(), op.opset());
}

/// All the strings among the operands, in one list.
StringTensor pooled(OpContext &op) {
  std::vector<StringTensor> parts;
  Expr width = 0;
  for (const Operand &operand : op.operands())
    if (const auto *strings = std::get_if<StringTensor>(&operand))
      width = max(width, parts.emplace_back(*strings).width());
  Values lists;
  for (const StringTensor &part : parts)
    lists.push_back(op.map({product(part.shape()), width}, [&](const Indices &at) {
      return byteAt(part, unflatten(at[0], part.shape()), at[1]);
    }));
  return {lists.size() == 1 ? lists[0] : op.concatenate(lists, 0)};
}

Operands importMover(OpContext &op) {
  const Values numbers = importOnNumbers(op);
  const StringTensor pool = pooled(op);
  Operands results;
  for (const Value &result : numbers)
    results.push_back(result.defined() ? entriesAt(op, pool, result) : result);
  return results;
}

Value importEqual(OpContext &op) {
  const StringTensor &a = stringsOf(op, 0), &b = stringsOf(op, 1);
  const Shape shape = broadcastShape(op, a.shape(), b.shape());
  const Value differ = stringsDiffer(op, shape, a, b, [&](const Indices &at) {
    return std::pair(broadcastIndices(a.shape(), shape, at),
                     broadcastIndices(b.shape(), shape, at));
  });
  return op.map(shape, [&](const Indices &at) { return equal(differ(at), 0); });
}

Operands importStringConcat(OpContext &op) {
  const StringTensor &a = stringsOf(op, 0), &b = stringsOf(op, 1);
  const Shape shape = broadcastShape(op, a.shape(), b.shape());
  const Value lengths =
      op.reduce(Op::Add, a.shape(), {a.width()}, [&](const Indices &at, const Indices &position) {
        return cast(DType::Int32, a.bytes(concat(at, position)) > 0);
      });
  return {StringTensor{op.map(concat(shape, {a.width() + b.width()}), [&](const Indices &at) {
    const Indices point = take(at, shape.size()), first = broadcastIndices(a.shape(), shape, point);
    const Expr beyond = at.back() - cast(DType::Index, lengths(first));
    return byteAt(a, first, at.back()) |
           guarded(beyond >= 0, byteAt(b, broadcastIndices(b.shape(), shape, point), beyond), 0);
  })}};
}

} // namespace

Expr byteAt(const StringTensor &strings, const Indices &at, const Expr &position) {
  return guarded(position < strings.width(), strings.bytes(concat(at, {position})), 0);
}

Value stringsDiffer(OpContext &op, const Shape &shape, const StringTensor &a, const StringTensor &b,
                    const std::function<std::pair<Indices, Indices>(const Indices &)> &pairAt) {
  // At least one byte, so that two strings of no width are equal.
  return op.reduce(Op::Max, shape, {max(max(a.width(), b.width()), 1)},
                   [&](const Indices &at, const Indices &position) {
                     const auto [inA, inB] = pairAt(at);
                     return cast(DType::Int32,
                                 !equal(byteAt(a, inA, position[0]), byteAt(b, inB, position[0])));
                   });
}

Operand entriesAt(OpContext &op, const Operand &list, const Value &positions) {
  const Value table = isStrings(list) ? std::get<StringTensor>(list).bytes : tensorOf(list);
  const size_t rank = positions.rank();
  const Value entries =
      op.map(concat(positions.shape(), drop(table.shape(), 1)), [&](const Indices &at) {
        return table(
            concat({positionIn(positions(take(at, rank)), table.shape()[0])}, drop(at, rank)));
      });
  return isStrings(list) ? Operand(StringTensor{entries}) : entries;
}

std::optional<Operands> importOnStrings(OpContext &op) {
  const std::string &opType = op.source().opType;
  if (std::ranges::none_of(op.operands(), isStrings) || std::ranges::contains(readers, opType))
    return std::nullopt;
  if (std::ranges::contains(movers, opType))
    return importMover(op);
  if (opType == "Shape" || opType == "Size")
    return toOperands(importOnNumbers(op));
  if (opType == "Equal")
    return Operands{importEqual(op)};
  if (opType == "Cast" && op.attr("to", 0) == onnxStringType)
    return op.operands();
  throw modelError("strings are unsupported here")
      .withNote("docs/reference/tables.md lists the operators that take strings");
}

Operators stringOperators() { return {{"StringConcat", importStringConcat}}; }

} // namespace modelc
