#include "driver/optimize.h"

#include "fusion/cost.h"
#include "fusion/fuse.h"
#include "fusion/printer.h"
#include "ir/expr/shape.h"
#include "ir/graph/printer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {

Passes allPasses(const Plugins &plugins) {
  Passes passes = concat(
      standardPasses(plugins.passes()),
      {{fusionPass, "Groups primitives into kernels"},
       {absorbScalesPass, "On cuda, in a reduced precision: scales sums instead of operands"},
       {mergeProductsPass, "On cuda: one kernel for products that share an input"},
       {attentionPass, "Computes attention in one kernel"},
       {winogradPass, "On cpu: 3x3 convolutions in fewer multiplications"}});
  std::set<std::string> names{"all"};
  for (const Pass &pass : passes)
    if (!names.insert(pass.name).second)
      throw usageError("a plug-in's pass is called '{}', and that name is taken", pass.name);
  return passes;
}

const Pass &findPass(const Passes &passes, const std::string &name, std::string_view option) {
  const auto found = std::ranges::find(passes, name, &Pass::name);
  if (found == passes.end())
    throw usageError("{}: '{}' is not a pass", option, name)
        .withNote(fmt::format("the passes are {}",
                              fmt::join(passes | std::views::transform(&Pass::name), ", ")));
  return *found;
}

void checkPassNames(const Plugins &plugins, const PassLog &log,
                    const std::set<std::string> &disabled) {
  const Passes passes = allPasses(plugins);
  for (const std::string &name : disabled)
    findPass(passes, name, "--disable-pass");
  for (const std::string &name : log.printAfter)
    if (name != "all")
      findPass(passes, name, "--print-after");
}

std::vector<FusedStep> FusionStage::operator()(const Region &region) {
  std::vector<FusedStep> steps;
  log.timed(fusionPass, [&] { steps = fuse(region.nodes, region.outputs, layouts, enabled); });
  if (enabled) {
    bytesSaved = bytesSaved + trafficOf(region.nodes) - trafficOf(steps);
    log.after(fusionPass, [&] { return toString(steps); });
  }
  return steps;
}

std::string optimize(Graph graph, const std::vector<std::string> &names, const Plugins &plugins,
                     PassLog &log, bool showsBodies) {
  const Passes known = allPasses(plugins);
  Passes chosen;
  for (const std::string &name : names)
    if (const Pass &pass = findPass(known, name, "--passes"); pass.run)
      chosen.push_back(pass);
  runPasses(graph, chosen, log);
  if (!std::ranges::contains(names, fusionPass))
    return toString(graph, showsBodies);
  const Region whole{std::move(graph.nodes), graph.inputs, graph.outputs};
  return toString(graph, toString(FusionStage(true, log)(whole)));
}

} // namespace modelc
