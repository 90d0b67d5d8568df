#include "onnx/import/tied_weights.h"

#include <algorithm>

namespace modelc {
namespace {

/// A second copy of fewer does not matter.
constexpr int64_t fewestElements = 1 << 16;

bool takesView(const SourceNode *reader) {
  return reader->opType == "MatMul" || reader->opType == "Gemm" || reader->opType == "Gather" ||
         reader->opType == "DequantizeLinear";
}

} // namespace

std::unordered_set<std::string> transposesOfTiedWeights(const SourceGraph &graph,
                                                        const Values &constants) {
  std::unordered_map<std::string_view, std::vector<const SourceNode *>> readers;
  for (const SourceNode &node : graph.nodes)
    for (const std::string &name : node.reads)
      readers[name].push_back(&node);
  std::unordered_set<std::string> transposes;
  for (const Value &constant : constants) {
    const std::vector<const SourceNode *> &own = readers[constant.name()];
    if (constant.constant()->size() < fewestElements || own.size() < 2)
      continue;
    for (const SourceNode *node : own)
      if (node->opType == "Transpose" && !node->outputs.empty() &&
          std::ranges::all_of(readers[node->outputs[0]], takesView))
        transposes.insert(node->outputs[0]);
  }
  return transposes;
}

} // namespace modelc
