#include "driver/dump.h"

#include "plan/report/graph_dot.h"
#include "plan/report/graph_text.h"
#include "support/process.h"

namespace modelc {
namespace {

std::string drawSvg(std::string_view dot) {
  const TemporaryDirectory folder;
  writeFile(folder / "graph.dot", dot);
  const ProcessResult result = runProcess({"dot", "-Tsvg", folder / "graph.dot"});
  if (result.status != 0)
    throw environmentError("Graphviz's dot failed with status {}: {}", result.status,
                           result.errors);
  return result.output;
}

} // namespace

void checkDumpFormat(std::string_view format) {
  if (format == "svg" && !findProgram("dot"))
    throw environmentError("--dump-graph=svg needs Graphviz's dot, which is not on the PATH")
        .withNote("install Graphviz, or use --dump-graph=dot and draw it elsewhere");
}

std::string dumpGraph(std::string_view graphJson, std::string_view format) {
  checkDumpFormat(format);
  if (format == "json")
    return std::string(graphJson);
  if (format == "text")
    return describeGraphJson(graphJson);
  return format == "dot" ? graphJsonToDot(graphJson) : drawSvg(graphJsonToDot(graphJson));
}

} // namespace modelc
