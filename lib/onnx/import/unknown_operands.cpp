#include "onnx/import/unknown_operands.h"

#include "support/error.h"
#include "support/text.h"

#include <ranges>
#include <unordered_set>

namespace modelc {

void UnknownOperands::trace(const Node &node) {
  for (const Value &output : node.outputs)
    if (output.defined())
      sources.try_emplace(output, valuesRead(node));
}

void UnknownOperands::add(const Origin &origin, const Value &operand) {
  operands.emplace_back(origin, operand);
}

void UnknownOperands::report(const Values &graphInputs) const {
  if (operands.empty())
    return;
  std::unordered_set<Value> reached;
  Values pending = operands | std::views::values | std::ranges::to<Values>();
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (reached.insert(value).second && sources.contains(value))
      pending.insert(pending.end(), sources.at(value).begin(), sources.at(value).end());
  }
  std::string options;
  for (const Value &input : graphInputs)
    if (reached.contains(input))
      options += fmt::format(" --const {}=FILE", printable(input.name()));

  const auto &[origin, operand] = operands.front();
  throw modelError("node '{}' ({}): '{}' decides a rank or an axis, but is not known until the "
                   "model runs",
                   printable(origin.name), origin.opType, printable(operand.name()))
      .withNote(options.empty() ? "fix the model's dynamic dimensions with --dim NAME=N"
                                : "make the inputs that decide it constants:" + options);
}

} // namespace modelc
