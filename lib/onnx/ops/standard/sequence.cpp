// Sequences and optionals. A sequence stays a list of tensors for as long as its length is known
// when compiling, and is packed from then on. An optional that may be empty is a Choice, so these
// importers only ever see one that is empty or one that is not.
#include "onnx/import/axes.h"
#include "onnx/import/control/branches.h"
#include "onnx/import/control/choices.h"
#include "onnx/import/control/packed_sequence.h"
#include "onnx/import/control/repeat.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/slicing.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// Limits the length of a list, since each of its elements takes a node.
constexpr int64_t maxListedParts = 4096;

/// Null for a packed sequence.
const Values *listOf(const Operand &sequence) {
  const auto *list = std::get_if<Sequence>(&sequence);
  return list ? &list->elements : nullptr;
}

Expr lengthOf(const Operand &sequence) {
  return listOf(sequence) ? listOf(sequence)->size() : std::get<PackedSequence>(sequence).length();
}

PackedSequence packedFrom(OpContext &op, const Operand &sequence) {
  return listOf(sequence) ? packed(op, *listOf(sequence)) : std::get<PackedSequence>(sequence);
}

const Operand &nonEmptySequence(OpContext &op) {
  op.require(lengthOf(op.operands()[0]) > 0, "the sequence is empty");
  return op.operands()[0];
}

/// An input that counts from either end of a sequence, and must come out below `limit`.
Expr listPosition(OpContext &op, size_t input, const Expr &length, const Expr &limit) {
  const Expr given = op.scalarPosition(input), position = fromEnd(given, length);
  const Strings &names = op.source().inputs;
  op.require(isWithin(position, limit), "position {} is out of range for {}",
             given.isConstant() ? toString(given) : fmt::format("'{}'", printable(names[input])),
             length.isConstant() ? fmt::format("a sequence of {}", length)
                                 : fmt::format("the sequence '{}'", printable(names[0])));
  return position;
}

Operands importSequenceEmpty(OpContext &) { return {Sequence{}}; }
Operands importSequenceConstruct(OpContext &op) { return {Sequence{op.inputs()}}; }

Value importSequenceLength(OpContext &op) {
  return op.fromElements(DType::Int64, {}, {lengthOf(op.operands()[0])});
}

Operand withInserted(OpContext &op, const Operand &sequence, const Expr &position, const Value &x) {
  if (!listOf(sequence) || (!position.isConstant() && !listOf(sequence)->empty()))
    return withElement(op, packedFrom(op, sequence), position, x);
  Values elements = *listOf(sequence);
  elements.insert(elements.begin() + position.asInteger().value_or(0), x);
  return Sequence{elements};
}

Operands importSequenceInsert(OpContext &op) {
  const Operand &sequence = op.operands()[0];
  const Expr length = lengthOf(sequence);
  const Expr position = op.hasInput(2) ? listPosition(op, 2, length, length + 1) : length;
  return {withInserted(op, sequence, position, op.input(1))};
}

Operands importSequenceErase(OpContext &op) {
  const Operand &sequence = nonEmptySequence(op);
  const Expr length = lengthOf(sequence);
  const Expr position = op.hasInput(1) ? listPosition(op, 1, length, length) : length - 1;
  if (!listOf(sequence) || !position.isConstant())
    return {withoutElement(op, packedFrom(op, sequence), position)};
  Values elements = *listOf(sequence);
  elements.erase(elements.begin() + *position.asInteger());
  return {Sequence{elements}};
}

Value elementOfList(OpContext &op, const Values &elements, const Expr &position) {
  if (position.isConstant())
    return elements[*position.asInteger()];

  Shape shape = elements[0].shape();
  for (const auto &[i, element] : std::views::enumerate(elements)) {
    if (element.dtype() != elements[0].dtype() || element.rank() != shape.size())
      throw modelError("the elements differ in type or rank, so the position must be a constant")
          .withNote("fix what it depends on with --const or --dim");
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = select(equal(position, i), element.shape()[axis], shape[axis]);
  }
  return op.map(shape, [&](const Indices &at) {
    Expr chosen = cast(elements[0].dtype(), 0);
    for (const auto &[i, element] : std::views::enumerate(elements))
      chosen = guarded(equal(position, i), element(at), chosen);
    return chosen;
  });
}

Value elementOfSequence(OpContext &op, const Operand &sequence, const Expr &position) {
  return listOf(sequence) ? elementOfList(op, *listOf(sequence), position)
                          : elementOf(op, std::get<PackedSequence>(sequence), position);
}

Value importSequenceAt(OpContext &op) {
  const Operand &sequence = nonEmptySequence(op);
  const Expr length = lengthOf(sequence);
  return elementOfSequence(op, sequence, listPosition(op, 1, length, length));
}

Operands importSequenceMap(OpContext &op) {
  const SourceGraph &body = op.subgraph("body");
  const Expr length = lengthOf(op.operands()[0]);
  bool areAllLists = true, isAnyEmpty = false;
  for (const Operand &sequence : op.operands() | std::views::filter(isSequence)) {
    op.require(equal(lengthOf(sequence), length), "the sequences differ in length");
    areAllLists &= listOf(sequence) != nullptr;
    isAnyEmpty |= lengthOf(sequence).is(0);
  }
  const auto argumentsAt = [&](const Expr &position) {
    Operands arguments = op.operands();
    for (Operand &argument : arguments)
      if (isSequence(argument))
        argument = elementOfSequence(op, argument, position);
    return arguments;
  };
  const auto appendAll = [&](Operands sequences, const Operands &results) {
    for (auto [sequence, result, name] : std::views::zip(sequences, results, body.outputs)) {
      const Value element = settleOutput(op, result, body, name);
      op.require(element.defined(), "each output of its body must be a tensor");
      sequence = withInserted(op, sequence, lengthOf(sequence), element);
    }
    return sequences;
  };

  Operands mapped(body.outputs.size(), Sequence{});
  if (areAllLists || isAnyEmpty) {
    for (int64_t i = 0; !isAnyEmpty && !length.is(i); ++i)
      mapped = appendAll(std::move(mapped), op.enclosing().importInline(body, argumentsAt(i)));
    return mapped;
  }
  const auto trip = [&](const Expr &i, const Operands &soFar) {
    return LoopOperands{appendAll(
        soFar, addSection(op, op.enclosing().importSection(body, argumentsAt(i), i, true)))};
  };
  return repeat(op, length, mapped, trip, std::vector(mapped.size(), true)).states;
}

bool isFewEnoughToList(const Expr &count) {
  return count.isConstant() && provably(count <= maxListedParts);
}

Operand splitIntoSlices(OpContext &op, const Value &x, size_t axis) {
  const Expr count = x.shape()[axis];
  if (!isFewEnoughToList(count))
    return slicesOf(op.map(inserted(without(x.shape(), {axis}), 0, count), [&](const Indices &at) {
      return x(inserted(drop(at, 1), axis, at[0]));
    }));
  Sequence slices;
  for (int64_t i = 0; !count.is(i); ++i)
    slices.elements.push_back(sliceAt(op, x, axis, i));
  return slices;
}

Operand splitEvenly(OpContext &op, const Value &x, size_t axis, const Expr &count,
                    const Expr &chunk) {
  const Shape shape = inserted(replaced(x.shape(), axis, chunk), 0, count);
  return slicesOf(op.map(shape, [&](const Indices &at) {
    return x(replaced(drop(at, 1), axis, at[0] * chunk + at[axis + 1]));
  }));
}

/// The last chunk may be smaller.
Operand splitIntoChunks(OpContext &op, const Value &x, size_t axis, const Expr &chunk) {
  const Expr extent = x.shape()[axis], count = ceilDiv(extent, chunk);
  const auto sizeAt = [&](const Expr &i) { return min(chunk, extent - i * chunk); };
  if (isFewEnoughToList(count)) {
    Shape sizes;
    for (int64_t i = 0; !count.is(i); ++i)
      sizes.push_back(sizeAt(i));
    return Sequence{split(op, x, axis, sizes)};
  }
  if (!provablyDivisible(extent, chunk))
    return cutAlong(op, x, axis, count, sizeAt);
  return splitEvenly(op, x, axis, count, chunk);
}

/// The value of every element, if ConstantOfShape or the like has just filled the tensor.
std::optional<int64_t> fillOf(const OpContext &op, const Value &x) {
  for (const Node &node : op.enclosing().nodes | std::views::reverse)
    if (const Map *map = soleMapOf(node); map && node.outputs[0] == x)
      return map->value.asInteger();
  return std::nullopt;
}

Operand splitBySizes(OpContext &op, const Value &x, size_t axis) {
  const Value sizes = op.input(1);
  if (isFewEnoughToList(sizes.size()))
    return Sequence{split(op, x, axis, op.indexInput(1))};

  const Expr extent = x.shape()[axis];
  // PyTorch's repeat_interleave splits this way, and relies on the parts having a known size.
  if (const std::optional<int64_t> fill = fillOf(op, sizes); fill > 0) {
    op.require(equal(sizes.size() * *fill, extent),
               "the sizes in '{}' must add up to that of axis {} of '{}'", printable(sizes.name()),
               axis, printable(x.name()));
    return splitEvenly(op, x, axis, sizes.size(), *fill);
  }
  const auto sizeAt = [&](const Expr &i) { return cast(DType::Index, elementAt(sizes, i)); };
  // A size that is out of range counts as too large, so that no others can make up for it.
  const Value total =
      op.reduce(Op::Add, {}, {sizes.size()}, [&](const Indices &, const Indices &i) {
        const Expr size = sizeAt(i[0]);
        return cast(DType::Int64, select(isWithin(size, extent + 1), size, extent + 1));
      });
  op.require(equal(cast(DType::Index, total({})), extent),
             "the sizes in '{}' must not be negative, and must add up to that of axis {} of '{}'",
             printable(sizes.name()), axis, printable(x.name()));
  return cutAlong(op, x, axis, sizes.size(), sizeAt);
}

Operands importSplitToSequence(OpContext &op) {
  const Value x = op.input(0);
  const size_t axis = toAxis(op.attr("axis", 0), x.rank());
  if (!op.hasInput(1))
    return {op.flag("keepdims", true) ? splitIntoChunks(op, x, axis, 1)
                                      : splitIntoSlices(op, x, axis)};
  if (op.input(1).rank() > 0)
    return {splitBySizes(op, x, axis)};
  const Expr chunk = op.scalarIndex(1);
  op.require(chunk > 0, "the size of a part must be positive, not {}", chunk);
  // ONNX ignores keepdims here. ONNX Runtime does not, and PyTorch's export of unbind relies on
  // that.
  if (!op.flag("keepdims", true) && !provably(chunk > 1)) {
    op.require(equal(chunk, 1), "without keepdims, the size of a part must be 1");
    return {splitIntoSlices(op, x, axis)};
  }
  return {splitIntoChunks(op, x, axis, max(chunk, 1))};
}

Value importConcatFromSequence(OpContext &op) {
  const auto join = [&](const auto &elements) {
    const int64_t axis = op.attr<int64_t>("axis");
    return op.flag("new_axis") ? stack(op, elements, axis) : concatenate(op, elements, axis);
  };
  const Operand &sequence = nonEmptySequence(op);
  return listOf(sequence) ? join(*listOf(sequence)) : join(std::get<PackedSequence>(sequence));
}

Operand contentsOf(const OpContext &op) {
  return op.operands().empty() ? Value() : op.operands()[0];
}

Operands importOptional(OpContext &op) { return {contentsOf(op)}; }

Value importOptionalHasElement(OpContext &op) {
  return op.fromElements(DType::Bool, {}, {isPresent(contentsOf(op))});
}

Operands importOptionalGetElement(OpContext &op) {
  op.require(isPresent(contentsOf(op)), "the optional is empty");
  return {contentsOf(op)};
}

} // namespace

Operators sequenceOperators() {
  return {
      {"ConcatFromSequence", importConcatFromSequence},
      {"Optional", importOptional},
      {"OptionalGetElement", importOptionalGetElement},
      {"OptionalHasElement", importOptionalHasElement},
      {"SequenceAt", importSequenceAt},
      {"SequenceConstruct", importSequenceConstruct},
      {"SequenceEmpty", importSequenceEmpty},
      {"SequenceErase", importSequenceErase},
      {"SequenceInsert", importSequenceInsert},
      {"SequenceLength", importSequenceLength},
      {"SequenceMap", importSequenceMap},
      {"SplitToSequence", importSplitToSequence},
  };
}

} // namespace modelc
