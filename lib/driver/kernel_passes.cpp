#include "driver/kernel_passes.h"

#include "fusion/fuse.h"

#define KERNEL_PASS(name, backend, space, function, summary)                                       \
  namespace space {                                                                                \
  bool function(FusedProgram &program, const PassTarget &target);                                  \
  }
#include "driver/kernel_passes.def"
#undef KERNEL_PASS

namespace modelc {
namespace {

struct Row {
  const char *name;
  std::string_view backend;
  bool (*run)(FusedProgram &, const PassTarget &);
  const char *summary;
};

constexpr Row rows[] = {
#define KERNEL_PASS(name, backend, space, function, summary)                                       \
  {name, backend, space::function, summary},
#include "driver/kernel_passes.def"
#undef KERNEL_PASS
};

/// Also signs the remarks that the pass leaves.
bool runRow(const Row &row, const PassTarget &target, FusedProgram &program) {
  const size_t earlier = program.remarks.size();
  const bool changed = row.run(program, target);
  for (size_t i = earlier; i < program.remarks.size(); ++i)
    program.remarks[i].pass = row.name;
  return changed;
}

bool formUnfusedKernels(FusedProgram &program) {
  formKernels(program, Fusion::Off);
  return true;
}

} // namespace

KernelPasses kernelPassesFor(const PassTarget &target, const std::set<std::string> &given) {
  // These move work between kernels, which is fusion of a kind.
  std::set<std::string> disabled = given;
  if (disabled.contains(std::string(fusionPass)))
    disabled.insert({"absorb-scales", "gate-weights", "merge-products", "chain-depthwise",
                     "join-siblings", "fold-small-kernels"});
  disabled.insert(target.unsuitedPasses.begin(), target.unsuitedPasses.end());

  KernelPasses passes;
  for (const Row &row : rows) {
    auto &pass = passes.emplace_back(
        row.name,
        row.backend.empty() ? row.summary : fmt::format("{} ({})", row.summary, row.backend));
    if (!disabled.contains(row.name) && (row.backend.empty() || row.backend == target.name))
      pass.run = std::bind_front(runRow, row, std::cref(target));
    else if (row.name == fusionPass)
      pass.run = formUnfusedKernels;
  }
  return passes;
}

FusedProgram programOf(const Region &region) {
  return {.inputs = region.inputs,
          .outputs = region.outputs,
          .states = region.states,
          .primitives = inlineComposites(region.nodes)};
}

} // namespace modelc
