#include "onnx/import/zip_map.h"

#include "support/error.h"
#include "support/text.h"

#include <unordered_map>

namespace modelc {
namespace {

/// The node has been imported, so one of its two lists has entries.
Labels labelsOf(const SourceNode &zipMap) {
  if (const auto found = zipMap.attributes.find("classlabels_strings");
      found != zipMap.attributes.end())
    if (const auto &strings = std::get<std::vector<std::string>>(found->second); !strings.empty())
      return strings;
  return std::get<std::vector<int64_t>>(zipMap.attributes.at("classlabels_int64s"));
}

} // namespace

std::map<std::string, Labels> labelsOfOutputs(const SourceModel &model) {
  std::unordered_map<std::string_view, const SourceNode *> makers;
  for (const SourceNode *node : inExecutionOrder(model.graph.nodes)) {
    if (model.functions.contains(node->opType))
      continue;
    if (node->opType == "ai.onnx.ml.ZipMap")
      makers[node->outputs[0]] = node;
    else if (node->opType == "Identity" && makers.contains(node->inputs[0]))
      makers[node->outputs[0]] = makers.at(node->inputs[0]);
  }
  std::map<std::string, Labels> labels;
  for (const std::string &output : model.graph.outputs) {
    if (makers.contains(output))
      labels.emplace(output, labelsOf(*makers.at(output)));
    else if (model.outputsOfMaps.contains(output))
      throw modelError("the output '{}' holds maps, which is unsupported unless a ZipMap of the "
                       "main graph makes it",
                       printable(output))
          .withNote("convert the model with the option zipmap=False");
  }
  return labels;
}

} // namespace modelc
