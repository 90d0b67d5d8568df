#include "onnx/ops/ml/attributes.h"

#include "ir/tensor/string_tensor.h"
#include "support/overloaded.h"
#include "support/text.h"

#include <fmt/ranges.h>

namespace modelc {

std::optional<Tensor> listAttribute(const OpContext &op, std::string_view name) {
  const auto found = op.source().attributes.find(name);
  if (found == op.source().attributes.end())
    return std::nullopt;
  const Overloaded asList{
      [](const Ints &list) { return Tensor::ofIntegers(DType::Int64, {std::ssize(list)}, list); },
      [](const Reals &list) { return Tensor::ofReals(DType::Float32, {std::ssize(list)}, list); },
      [](const Strings &list) { return packStrings({std::ssize(list)}, list); },
      [](const Tensor &tensor) {
        const int64_t length = elementCount(outerExtents(tensor));
        return tensor.holdsStrings()
                   ? tensor.reshaped({length, tensor.extents().back()}).asStrings()
                   : tensor.reshaped({length});
      },
      [](const auto &) -> Tensor { throw internalError("an attribute is not a list"); }};
  const Tensor list = std::visit(asList, found->second);
  return lengthOf(list) > 0 ? std::optional(list) : std::nullopt;
}

Tensor oneListOf(const OpContext &op, const Strings &names) {
  std::vector<Tensor> given;
  for (const std::string &name : names)
    if (const std::optional<Tensor> list = listAttribute(op, name))
      given.push_back(*list);
  if (given.size() != 1)
    throw modelError("exactly one of the attributes '{}' must have entries",
                     fmt::join(names, "', '"));
  return given[0];
}

Value floatsOfShape(const OpContext &op, std::string_view name, const Extents &extents) {
  const Tensor list = listAttribute(op, name).value_or(Tensor(DType::Float32, {0}));
  if (list.size() != elementCount(extents))
    throw modelError("the attribute '{}' has {}, but needs {}", name,
                     counted(list.size(), "entry", "entries"), fmt::join(extents, " x "));
  return {fmt::format("{}.{}", op.source().name, name), list.reshaped(extents)};
}

Value featureRows(OpContext &op) {
  const Value x = op.input(0);
  op.require(x.rank() == 1 || x.rank() == 2, "'{}' must have rank 1 or 2, not {}",
             printable(x.name()), x.rank());
  return x.rank() == 2 ? x : op.reshape(x, {1, x.size()});
}

Value floatRows(OpContext &op, int64_t features) {
  const Value x = featureRows(op);
  op.require(equal(x.shape()[1], features), "'{}' must have {}, not {}",
             printable(op.input(0).name()), counted(features, "feature", "features"), x.shape()[1]);
  return op.map({x.shape()[0], features},
                [&](const Indices &at) { return cast(DType::Float32, x(at)); });
}

} // namespace modelc
