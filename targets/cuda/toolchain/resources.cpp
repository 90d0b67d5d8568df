#include "cuda/toolchain/resources.h"

#include "cuda/gpu_limits.h"
#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace modelc::cuda {
namespace {

/// The number just before `unit` in a kernel's part of the report, which leaves out some zeros.
int64_t amountOf(std::string_view unit, std::string_view entry) {
  const size_t end = entry.find(unit);
  if (end == std::string_view::npos)
    return 0;
  const size_t start = entry.find_last_not_of("0123456789", end - 1) + 1;
  return parseInteger(entry.substr(start, end - start)).value_or(0);
}

} // namespace

ResourceReport readResources(std::string_view report, const Steps &steps) {
  std::map<std::string, const Kernel *> kernels;
  for (const Kernel *kernel : kernelsOn(Device::Cuda, steps))
    kernels[kernel->name] = kernel;

  // Each entry starts "Compiling entry function 'NAME' for 'sm_80'".
  constexpr std::string_view opening = "Compiling entry function ";
  ResourceReport resources;
  for (size_t start = report.find(opening), end = 0; start != std::string_view::npos; start = end) {
    end = report.find(opening, start + 1);
    const std::string_view entry = report.substr(start, end - start);
    const std::vector<std::string> quoted = split(entry.substr(0, entry.find('\n')), '\'');
    if (quoted.size() < 4 || !kernels.contains(quoted[1]))
      continue;
    const Kernel &kernel = *kernels.at(quoted[1]);
    KernelResources found{
        .architecture = static_cast<int>(parseInteger(quoted[3].substr(3)).value_or(0)),
        .registers = amountOf(" registers", entry),
        .spillBytes = amountOf(" bytes spill stores", entry),
        .stackBytes = amountOf(" bytes stack frame", entry),
        .sharedBytes = amountOf(" bytes smem", entry) + kernel.dynamicSharedBytes()};
    found.occupancy = occupancyOf(found.architecture, kernel.thread.extent().asInteger().value(),
                                  found.registers, found.sharedBytes);
    resources[quoted[1]].push_back(found);
  }
  for (auto &[name, list] : resources)
    std::ranges::sort(list, {}, &KernelResources::architecture);
  return resources;
}

ResourcesByKernel detailsOf(const ResourceReport &resources) {
  ResourcesByKernel details;
  for (const auto &[name, list] : resources)
    for (const KernelResources &used : list)
      details[name].push_back({{"architecture", fmt::format("sm_{}", used.architecture)},
                               {"registers", used.registers},
                               {"spill_bytes", used.spillBytes},
                               {"stack_bytes", used.stackBytes},
                               {"shared_bytes", used.sharedBytes},
                               {"occupancy", std::round(used.occupancy * 1000) / 1000}});
  return details;
}

} // namespace modelc::cuda
