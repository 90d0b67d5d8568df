#include "cuda/size_table.h"

#include "kernel/kernel_builder.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// Updating fewer nodes takes no longer than one more kernel.
constexpr size_t fewestLaunches = 8;
/// Each is an argument of the kernel that stores them.
constexpr size_t mostSizes = 256;

Call storing(const Exprs &sizes, const Value &table, Origins origins) {
  KernelBuilder b("sizes", VectorStyle::AlignedAccesses);
  for (size_t i = 0; i < sizes.size(); ++i)
    b.write({{table, i, cast(DType::Int64, sizes[i])}});
  return {{{.launches = {b.finish()}}}, std::move(origins)};
}

Kernel loading(Kernel kernel, const Exprs &sizes) {
  for (const Expr &size : std::exchange(kernel.symbols, {})) {
    if (const auto found = std::ranges::find(sizes, size); found != sizes.end())
      kernel.loadedSizes.emplace_back(size, found - sizes.begin());
    else
      kernel.symbols.push_back(size);
  }
  kernel.inputs.emplace_back("sizes", DType::Int64, Shape{sizes.size()});
  return kernel;
}

} // namespace

void passSizesInTable(Steps &steps, const std::optional<Exprs> &steady) {
  Exprs sizes;
  std::vector<Launch *> readers;
  Origins origins;
  forEachStep(steps, [&](Step &step) {
    auto *called = std::get_if<CallStep>(&step.kind);
    if (!called || called->call.fallback().routine)
      return;
    forEachLaunch(called->call, [&](Launch &launch) {
      Exprs changing = launch.kernel->symbols;
      std::erase_if(changing,
                    [&](const Expr &size) { return !changesWithEachToken(size, steady); });
      if (changing.empty())
        return;
      readers.push_back(&launch);
      if (origins.empty())
        origins = {called->call.origins.back()};
      for (const Expr &size : changing)
        if (!std::ranges::contains(sizes, size))
          sizes.push_back(size);
    });
  });
  if (readers.size() < fewestLaunches || sizes.size() > mostSizes)
    return;

  const Value table("sizes", DType::Int64, {sizes.size()});
  for (Launch *launch : readers) {
    launch->kernel = std::make_shared<const Kernel>(loading(*launch->kernel, sizes));
    launch->inputs.push_back(table);
  }
  steps.insert(steps.begin(), {CallStep{storing(sizes, table, std::move(origins)), Device::Cuda}});
}

} // namespace modelc::cuda
