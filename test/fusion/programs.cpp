#include "fusion/programs.h"

#include "driver/backends.h"
#include "driver/kernel_passes.h"

#include <nlohmann/json.hpp>

namespace modelc::test {

FusedProgram programAfter(const Model &model, std::string_view pass) {
  PassLog log;
  Graph graph = model.graph;
  runPasses(graph, standardPasses(), log);
  const PassTarget target = passTargetFor(Target::Cpu, {});
  KernelPasses passes = kernelPassesFor(target);
  while (passes.back().name != pass)
    passes.pop_back();
  FusedProgram program = programOf({graph.nodes, graph.inputs, graph.outputs});
  runPasses(program, passes, log);
  return program;
}

KernelOps fusedOps(const Model &model) {
  KernelOps ops;
  FusedProgram program = programAfter(model, fusionPass);
  forEachKernel(program.nodes, [&](const FusedKernel &kernel) {
    ops.emplace_back();
    for (const Origin &origin : kernel.origins)
      ops.back().push_back(origin.opType);
  });
  return ops;
}

std::vector<std::string> remarksOf(const Model &model, std::string_view pass,
                                   const TestTarget &target) {
  const nlohmann::json plan = planOf(model, target);
  std::vector<std::string> texts;
  for (const nlohmann::json &remark : plan["remarks"])
    if (remark.value("pass", "") == pass)
      texts.push_back(remark["node"].get<std::string>() + ": " + remark["text"].get<std::string>());
  return texts;
}

} // namespace modelc::test
