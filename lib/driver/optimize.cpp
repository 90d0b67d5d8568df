#include "driver/optimize.h"

#include "driver/backends.h"
#include "driver/kernel_passes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// This pass and those before it settle what each kernel is, which the later ones rely on.
constexpr std::string_view lastImpliedPass = "choose-precision";

/// Those that are named, and the implied ones that come before any of them.
KernelPasses selectKernelPasses(const PassTarget &target, const std::vector<std::string> &names,
                                const CompileOptions &options) {
  KernelPasses passes = kernelPassesFor(target);
  const auto isUnnamed = [&](const auto &pass) { return !std::ranges::contains(names, pass.name); };
  while (!passes.empty() && isUnnamed(passes.back()))
    passes.pop_back();
  const auto implied = std::ranges::find(passes, lastImpliedPass, &KernelPasses::value_type::name);
  if (implied != passes.end())
    passes.erase(std::remove_if(implied + 1, passes.end(), isUnnamed), passes.end());
  for (const auto &pass : passes)
    if (!pass.run && !isUnnamed(pass))
      options.onWarning(
          usageError("the pass '{}' does not run with --target={}", pass.name, target.name));
  return passes;
}

void printAsCompiling(const Graph &graph, std::set<std::string> names, CompileOptions options) {
  options.log = std::make_shared<PassLog>(*options.log);
  options.log->printAfter = std::move(names);
  options.dryRun = true;
  compile(graph, options);
}

} // namespace

std::vector<PassName> allPasses(const Plugins &plugins) {
  std::vector<PassName> passes;
  for (const Pass &pass : standardPasses(plugins.passes()))
    passes.push_back({pass.name, pass.summary});
  for (const auto &pass : kernelPassesFor({}))
    passes.push_back({pass.name, pass.summary, true});
  std::set<std::string> names{"all"};
  for (const PassName &pass : passes)
    if (!names.insert(pass.name).second)
      throw usageError("a plug-in's pass is called '{}', and that name is taken", pass.name);
  return passes;
}

void checkPassName(const Plugins &plugins, const std::string &name, std::string_view option) {
  const std::vector<PassName> passes = allPasses(plugins);
  if (std::ranges::contains(passes, name, &PassName::name))
    return;
  throw usageError("{}: '{}' is not a pass", option, name)
      .withNote(fmt::format(
          "the passes are {}{}", fmt::join(passes | std::views::transform(&PassName::name), ", "),
          option == "--print-after" ? "; it also takes schedule, plan and all" : ""));
}

void checkPassNames(const CompileOptions &options) {
  allPasses(options.plugins);
  for (const std::string &name : options.disabledPasses)
    checkPassName(options.plugins, name, "--disable-pass");
  for (const std::string &name : options.log->printAfter)
    if (name != "all" && name != scheduleStage && name != planStage)
      checkPassName(options.plugins, name, "--print-after");
}

std::string optimize(const Graph &given, const std::vector<std::string> &names,
                     const CompileOptions &options, bool showsBodies) {
  PassLog &log = *options.log;
  const Passes known = standardPasses(options.plugins.passes());
  Passes graphPasses;
  for (const std::string &name : names)
    if (const auto found = std::ranges::find(known, name, &Pass::name); found != known.end())
      graphPasses.push_back(*found);
  const PassTarget target = passTargetFor(options.target, options);
  const KernelPasses kernelPasses = selectKernelPasses(target, names, options);

  Graph graph = given;
  runPasses(graph, graphPasses, log);
  std::string text;
  if (kernelPasses.empty()) {
    text = toString(graph, showsBodies);
  } else {
    FusedProgram program = programOf({graph.nodes, graph.inputs, graph.outputs});
    runPasses(program, kernelPasses, log);
    text =
        toString(graph, showsBodies || !program.isFused ? toString(program) : summarize(program));
  }

  std::set<std::string> unprinted = log.printAfter;
  std::erase_if(unprinted, [&](const std::string &name) {
    return name == "all" || std::ranges::contains(names, name) ||
           std::ranges::contains(kernelPasses, name, &KernelPasses::value_type::name);
  });
  if (!unprinted.empty())
    printAsCompiling(given, std::move(unprinted), options);
  return text;
}

} // namespace modelc
