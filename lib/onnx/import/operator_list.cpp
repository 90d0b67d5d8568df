#include "onnx/import/operator_list.h"

#include "onnx/import/operators.h"
#include "onnx/import/schema.h"

#include <set>

namespace modelc {
namespace {

std::string statusOf(const std::string &name) {
  const int64_t opset = latestOpsetOf(domainOf(name));
  if (const std::optional<std::string> reason = whyUnsupported(name, opset))
    return "refused: " + *reason;
  return findOperator(name, opset) ? "imported" : "expanded from ONNX's definition";
}

} // namespace

std::string listOperators(const CustomOperators &custom) {
  constexpr std::string_view row = "{:<48}{:<7}{}\n";
  std::string text = fmt::format(row, "OPERATOR", "SINCE", "STATUS");
  for (const auto &[name, opset] : Schema::firstOpsets())
    if (!custom.contains(name))
      text += fmt::format(row, name, opset, statusOf(name));
  std::set<std::string> contrib;
  for (const ContribOperator &entry : contribOperators())
    contrib.emplace(entry.importer.name);
  for (const std::string &name : contrib)
    if (!custom.contains(name))
      text += fmt::format(row, name + " ", 1, "imported as ONNX Runtime defines it");
  for (const auto &[name, define] : custom)
    text += fmt::format(row, name + " ", "", "defined by a plug-in");
  return text;
}

} // namespace modelc
