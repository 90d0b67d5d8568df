#include "onnx/import/scope.h"

#include "onnx/file/limits.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>

namespace modelc {

Scope Scope::enter(const SourceGraph &function, const SourceNode &node) const {
  if (std::ranges::contains(openCalls, node.opType))
    throw modelError("the function calls itself");
  if (node.inputs.size() > function.inputs.size())
    throw modelError("it has {} inputs, but the function takes {}", node.inputs.size(),
                     function.inputs.size());

  Scope inner;
  inner.callersAttributes = node.attributes;
  inner.callersAttributes.insert(function.defaults.begin(), function.defaults.end());
  inner.prefix = node.name + "/";
  inner.openCalls = openCalls;
  inner.depth = depth + 1;
  checkNesting(inner.depth);
  inner.openCalls.push_back(node.opType);
  std::vector<std::string> arguments = node.inputs;
  arguments.resize(function.inputs.size());
  for (const auto &[parameter, argument] : std::views::zip(function.inputs, arguments)) {
    if (blocksAny({argument}))
      inner.blocked.insert(parameter);
    else
      inner.define(parameter, find({argument})[0]);
  }
  return inner;
}

Scope Scope::nest(const SourceGraph &subgraph, const SourceNode &node,
                  const Operands &arguments) const {
  if (arguments.size() != subgraph.inputs.size())
    throw modelError("its subgraph has {} inputs, but needs {}", subgraph.inputs.size(),
                     arguments.size());
  Scope inner;
  inner.outer = this;
  inner.callersAttributes = callersAttributes;
  inner.prefix = node.name + "/";
  inner.openCalls = openCalls;
  inner.depth = depth + 1;
  checkNesting(inner.depth);
  for (const auto &[parameter, argument] : std::views::zip(subgraph.inputs, arguments))
    inner.define(parameter, argument);
  return inner;
}

SourceNode Scope::specialize(SourceNode node) const {
  node.name.insert(0, prefix);
  for (const auto &[name, callersName] : node.forwardedAttributes)
    if (callersAttributes.contains(callersName))
      node.attributes.insert_or_assign(name, callersAttributes.at(callersName));
  return node;
}

void Scope::define(const std::string &name, const Operand &operand) {
  if (!values.emplace(name, operand).second)
    throw modelError("'{}' is defined twice", printable(name));
}

void Scope::defineResults(const SourceNode &node, const Operands &results) {
  const Operands arguments = find(node.inputs);
  for (const auto [i, name] : std::views::enumerate(node.outputs)) {
    if (name.empty())
      continue;
    if (i >= std::ssize(results))
      throw modelError("its output '{}' is unsupported", printable(name));
    // A constant may be shared, and a function may return an argument: neither can be renamed.
    const Value tensor = tensorOf(results[i]);
    if (tensor.defined() && tensor.constant()) {
      define(name, Value(prefix + name, *tensor.constant()));
      continue;
    }
    if (tensor.defined() && !std::ranges::contains(arguments, tensor, tensorOf))
      tensor.rename(prefix + name);
    define(name, results[i]);
  }
}

const Scope &Scope::ownerOf(const std::string &name) const {
  return !outer || values.contains(name) || blocked.contains(name) ? *this : outer->ownerOf(name);
}

Operands Scope::find(const std::vector<std::string> &names) const {
  Operands found;
  for (const std::string &name : names) {
    const Scope &owner = ownerOf(name);
    if (name.empty() || owner.blocked.contains(name))
      found.emplace_back();
    else if (owner.values.contains(name))
      found.push_back(owner.values.at(name));
    else
      throw modelError("'{}' is read, but no node, input or initializer defines it",
                       printable(name));
  }
  return found;
}

void Scope::block(const std::vector<std::string> &names) {
  blocked.insert(names.begin(), names.end());
  blocked.erase("");
}

bool Scope::blocksAny(const std::vector<std::string> &names) const {
  return std::ranges::any_of(
      names, [&](const auto &name) { return ownerOf(name).blocked.contains(name); });
}

} // namespace modelc
