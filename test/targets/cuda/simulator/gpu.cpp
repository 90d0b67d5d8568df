#include "targets/cuda/simulator/gpu.h"

namespace modelc::embedded {
std::string_view testedPrelude();
std::string_view testedKernels();
} // namespace modelc::embedded

namespace modelc::cuda::simulation {

std::string Cuda::describe(Result result) const {
  if (result == Result::Success)
    return "ok";
  const char *name = nullptr;
  const char *text = nullptr;
  REQUIRE(cuGetErrorName(result, &name) == Result::Success);
  REQUIRE(cuGetErrorString(result, &text) == Result::Success);
  return fmt::format("{}: {}", name, text);
}

Source::Source(std::string_view kernels) {
  writeFile(path(), fmt::format("{}{}", embedded::testedPrelude(), kernels));
}

std::string_view testKernels() { return embedded::testedKernels(); }

Gpu::Gpu(std::string_view kernels, const SimulatorOptions &options)
    : source(kernels), simulator(source.path(), options) {
  cuda.require(cuda.cuInit(0));
  open();
}

void Gpu::open() {
  constexpr unsigned nonBlocking = 1;
  cuda.require(cuda.cuDevicePrimaryCtxRetain(&context, 0));
  cuda.require(cuda.cuCtxPushCurrent_v2(context));
  cuda.require(cuda.cuModuleLoadData(&module, "not a fatbin"));
  cuda.require(cuda.cuStreamCreate(&stream, nonBlocking));
}

void Gpu::reset() {
  cuda.require(cuda.cuCtxPopCurrent_v2(nullptr));
  cuda.require(cuda.cuDevicePrimaryCtxRelease_v2(0));
  open();
}

Result Gpu::launch(const char *kernel, unsigned blocks, unsigned threads,
                   std::vector<unsigned long long> arguments) const {
  FunctionHandle function = nullptr;
  cuda.require(cuda.cuModuleGetFunction(&function, module, kernel));
  std::vector<void *> pointers;
  pointers.reserve(arguments.size());
  for (unsigned long long &argument : arguments)
    pointers.push_back(&argument);
  return cuda.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, pointers.data(),
                             nullptr);
}

std::string Gpu::run(const char *kernel, unsigned blocks, unsigned threads,
                     std::vector<unsigned long long> arguments) const {
  cuda.require(launch(kernel, blocks, threads, std::move(arguments)));
  return cuda.describe(cuda.cuStreamSynchronize(stream));
}

} // namespace modelc::cuda::simulation
