// The operators that map categories: LabelEncoder, CategoryMapper and OneHotEncoder.
#include "ir/tensor/string_tensor.h"
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/ml/attributes.h"
#include "onnx/ops/ml/lookup.h"
#include "onnx/ops/standard/strings.h"
#include "support/text.h"

#include <numeric>

namespace modelc {
namespace {

Tensor numbersBelow(int64_t count) {
  Ints numbers(count);
  std::ranges::iota(numbers, 0);
  return Tensor::ofIntegers(DType::Int64, {count}, numbers);
}

/// The list, and after it what the node gives for an unknown key.
Tensor withDefault(OpContext &op, const Tensor &values) {
  const std::optional<Tensor> given = listAttribute(op, "default_tensor");
  const int64_t count = lengthOf(values);
  if (given)
    op.require(lengthOf(*given) == 1 && elementTypeName(*given) == elementTypeName(values),
               "'default_tensor' must be one value of the type of {}, not {}", typeName(values),
               typeName(*given));
  if (values.holdsStrings()) {
    Strings strings = unpackStrings(values);
    strings.push_back(given ? unpackStrings(*given)[0]
                            : op.findAttr<std::string>("default_string").value_or("_Unused"));
    return packStrings({count + 1}, strings);
  }
  Tensor all(values.dtype(), {count + 1});
  std::ranges::copy(values.bytes(), all.mutableBytes().begin());
  all.set(count, given                     ? given->at(0)
                 : isFloat(values.dtype()) ? Scalar::ofReal(op.attr("default_float", -0.0))
                                           : Scalar::ofInteger(op.attr("default_int64", -1)));
  return all;
}

Operands mapped(OpContext &op, const Tensor &keys, const Tensor &values) {
  op.require(lengthOf(keys) == lengthOf(values), "it has {}, but {}",
             counted(lengthOf(keys), "key", "keys"), counted(lengthOf(values), "value", "values"));
  const Value table(op.source().name + ".values", withDefault(op, values));
  return {entriesAt(op, toOperand(table), positionsIn(op, op.operands()[0], keys))};
}

/// The input's type decides the direction.
Operands mappedEitherWay(OpContext &op, const Tensor &strings, const Tensor &integers) {
  return isStrings(op.operands()[0]) ? mapped(op, strings, integers)
                                     : mapped(op, integers, strings);
}

Operands importCategoryMapper(OpContext &op) {
  return mappedEitherWay(op, oneListOf(op, {"cats_strings"}), oneListOf(op, {"cats_int64s"}));
}

Operands importLabelEncoder(OpContext &op) {
  if (op.opset() >= 2)
    return mapped(
        op, oneListOf(op, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
        oneListOf(op, {"values_strings", "values_int64s", "values_floats", "values_tensor"}));
  const Tensor classes = oneListOf(op, {"classes_strings"});
  return mappedEitherWay(op, classes, numbersBelow(lengthOf(classes)));
}

/// Floats are truncated. NaN must not become the category 0.
Value asCategories(OpContext &op, const Value &x) {
  const Expr lowest = constant(DType::Int64, lowestValue(DType::Int64));
  return op.map(x.shape(), [&](const Indices &at) {
    return select(isNaN(x(at)), lowest, cast(DType::Int64, x(at)));
  });
}

/// Fails the run unless each position is below `count`.
Value knownPositions(OpContext &op, const Value &positions, int64_t count) {
  const std::string problem =
      fmt::format("{}: '{}' holds an unknown category, and the attribute 'zeros' is 0",
                  describe(op.source()), printable(op.source().inputs[0]));
  // Only the check of an index that is loaded with is sure to be kept.
  const Value numbers(op.source().name + ".positions", numbersBelow(count));
  return op.map(positions.shape(), [&](const Indices &at) {
    return numbers({checked(cast(DType::Index, positions(at)), count, problem)});
  });
}

Value importOneHotEncoder(OpContext &op) {
  const Tensor categories = oneListOf(op, {"cats_int64s", "cats_strings"});
  const int64_t count = lengthOf(categories);
  const Operand &x = op.operands()[0];
  Value positions = positionsIn(op, isStrings(x) ? x : asCategories(op, op.input(0)), categories);
  if (!op.flag("zeros", true))
    positions = knownPositions(op, positions, count);
  return op.map(concat(positions.shape(), {count}), [&](const Indices &at) {
    const Expr hot = cast(DType::Int32, positions(take(at, positions.rank())));
    return cast(DType::Float32, equal(hot, cast(DType::Int32, at.back())));
  });
}

} // namespace

Operators encoderOperators() {
  return {
      {"ai.onnx.ml.CategoryMapper", importCategoryMapper},
      {"ai.onnx.ml.LabelEncoder", importLabelEncoder},
      {"ai.onnx.ml.OneHotEncoder", importOneHotEncoder},
  };
}

} // namespace modelc
