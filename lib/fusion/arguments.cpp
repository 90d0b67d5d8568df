#include "fusion/arguments.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {

size_t argumentsFor(const Value &tensor) {
  return 1 + tensor.rank() - std::ranges::count_if(tensor.shape(), &Expr::isConstant);
}

size_t argumentsFor(const Values &tensors) {
  size_t count = 0;
  for (const Value &tensor : tensors)
    count += argumentsFor(tensor);
  return count;
}

size_t argumentsFor(const FusedKernel &kernel) {
  return argumentsFor(kernel.reads()) + kernel.stores().size();
}

std::vector<Node> splitWideMap(Node node) {
  std::vector<Node> chain;
  auto *map = std::get_if<Map>(&node.operation);
  if (!map || argumentsFor(loadedValues({map->value})) <= mostLoadArguments) {
    chain.push_back(std::move(node));
    return chain;
  }

  struct Part {
    Expr value;
    Values tensors;
  };
  std::unordered_map<Expr, Part> parts;
  visit({map->value}, [&](const Expr &e) {
    Exprs operands;
    Values tensors = e.op() == Op::Load ? Values{e.source()} : Values{};
    for (const Expr &operand : e.operands()) {
      operands.push_back(parts.at(operand).value);
      for (const Value &tensor : parts.at(operand).tensors)
        if (!std::ranges::contains(tensors, tensor))
          tensors.push_back(tensor);
    }
    Part part{withOperands(e, std::move(operands)), std::move(tensors)};
    // Two such parts still fit one kernel.
    if (2 * argumentsFor(part.tensors) >= mostLoadArguments && e != map->value &&
        e.dtype() != DType::Index) {
      const Value stored(fmt::format("{}.part{}", node.outputs[0].name(), chain.size()), e.dtype(),
                         extentsOf(map->axes));
      chain.push_back({Map{map->axes, part.value}, part.tensors, {stored}, node.origins});
      part = {stored(map->axes), {stored}};
    }
    parts.emplace(e, std::move(part));
  });
  const Part &whole = parts.at(map->value);
  chain.push_back({Map{map->axes, whole.value}, whole.tensors, node.outputs, node.origins});
  return chain;
}

} // namespace modelc
