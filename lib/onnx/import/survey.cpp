#include "onnx/import/survey.h"

#include "onnx/file/model_file.h"
#include "onnx/import/graph_inputs.h"
#include "onnx/import/operators.h"

#include <set>

namespace modelc {

std::vector<UnsupportedNode> findUnsupportedNodes(const SourceModel &model,
                                                  const CustomOperators &custom) {
  std::vector<UnsupportedNode> unsupported;
  std::set<std::string> called;
  for (std::vector pending{std::pair(&model.graph, &model.graph.opsets)}; !pending.empty();) {
    const auto [graph, opsets] = pending.back();
    pending.pop_back();
    for (const SourceNode &node : graph->nodes) {
      const int64_t opset = opsets->of(node.domain);
      for (const auto &[name, subgraph] : node.subgraphs)
        pending.emplace_back(subgraph.get(), opsets);
      if (const auto found = model.functions.find(node.opType); found != model.functions.end()) {
        if (called.insert(node.opType).second)
          pending.emplace_back(&found->second, &found->second.opsets);
      } else if (const auto reason = whyUnsupported(node.opType, opset);
                 reason && !custom.contains(node.opType)) {
        unsupported.push_back({node.name, node.opType, opset, *reason});
      }
    }
  }
  return unsupported;
}

std::optional<Survey> surveyModel(const Path &file, const CustomOperators &custom) try {
  SourceModel model = readModel(file);
  std::erase_if(model.inputs, [](const DeclaredInput &input) { return !input.shape; });
  const GraphInputs inputs = resolveInputs(model, {});
  return Survey{inputs.fed, {inputs.strings}, findUnsupportedNodes(model, custom)};
} catch (const Error &) {
  return std::nullopt;
}

} // namespace modelc
