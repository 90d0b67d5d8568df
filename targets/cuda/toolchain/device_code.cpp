#include "cuda/toolchain/device_code.h"

#include "cuda/codegen/printer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

namespace modelc::cuda {
namespace {

/// By the bytes of the toolkit's programs, since asking for a version would mean starting one.
void describeNvcc(const Path &nvcc, llvmgen::ContentHash &hash) {
  hash.add(MappedFile(nvcc, ErrorKind::Environment).bytes());
  for (const char *part : {"nvcc.profile", "cudafe++", "ptxas", "fatbinary", "../nvvm/bin/cicc",
                           "../nvvm/libdevice/libdevice.10.bc"})
    if (const Path file = nvcc.parent_path() / part; std::filesystem::is_regular_file(file))
      hash.add(MappedFile(file, ErrorKind::Environment).bytes());
  for (const char *variable : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN",
                               "PTXAS_FLAGS", "CUDAFE_FLAGS", "NVVM_FLAGS"}) {
    const char *flags = std::getenv(variable);
    hash.add(flags ? flags : "");
  }
}

GpuKernels compileOnce(const Steps &steps, const std::set<std::string> &uncapped,
                       const GpuBuild &build, llvmgen::CodeCache &cache) {
  std::string source = printSource(steps, {build.hasDependentLaunch, uncapped});
  const auto &[nvcc, architectures, jobs, listings, hasDependentLaunch] = build;
  const std::string entry = cache.fetch(
      [&](llvmgen::ContentHash &hash) {
        describeNvcc(nvcc, hash.add(source).add(fmt::format("{}", architectures)));
      },
      [&] {
        const auto [fatbin, report] =
            compileDeviceCode(source, nvcc, architectures, jobs, listings);
        return report + '\0' + fatbin;
      });
  const size_t reportEnd = entry.find('\0');
  return {std::move(source), entry.substr(reportEnd + 1),
          readResources(entry.substr(0, reportEnd), steps)};
}

} // namespace

GpuKernels compileGpuKernels(const Steps &steps, const GpuBuild &build, llvmgen::CodeCache &cache) {
  // Left to itself, ptxas may spill a few registers to fit one more block on a multiprocessor.
  GpuKernels kernels = compileOnce(steps, {}, build, cache);
  std::set<std::string> spilling;
  for (const auto &[name, resources] : kernels.resources)
    if (std::ranges::any_of(resources, &KernelResources::spillBytes))
      spilling.insert(name);
  return spilling.empty() ? kernels : compileOnce(steps, spilling, build, cache);
}

} // namespace modelc::cuda
