#include "fusion/printer.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <ranges>

namespace modelc {
namespace {

std::string line(const Values &written, const Origins &origins, const Values &read) {
  const auto names = std::views::filter([](const Value &value) { return !value.isToken(); }) |
                     std::views::transform(&Value::name);
  return printable(fmt::format("{} = {}({})", fmt::join(written | names, ", "),
                               fmt::join(origins | std::views::transform(&Origin::opType), "+"),
                               fmt::join(read | names, ", ")));
}

} // namespace

std::string toString(const std::vector<FusedStep> &steps, int indent) {
  std::string text;
  for (const FusedStep &step : steps) {
    text.append(indent, ' ');
    if (const auto *control = std::get_if<FusedControl>(&step)) {
      const Node &node = control->node;
      text += fmt::format("{} {}\n{}", operationName(node),
                          line(node.outputs, node.origins, node.inputs),
                          toString(control->body, indent + 2));
      continue;
    }
    const auto &kernel = std::get<FusedKernel>(step);
    Values written;
    for (const Store &store : concat(kernel.stores, kernel.sweptStores))
      written.push_back(store.buffer);
    text += fmt::format("kernel {}\n",
                        line(written, kernel.origins, loadedValues(kernel.expressions())));
  }
  return text;
}

} // namespace modelc
