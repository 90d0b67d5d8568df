// Checks the simulator's declarations and assumptions against the CUDA toolkit.

#include "support/process.h"
#include "targets/cuda/simulator/gpu.h"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <cuda.h>

#include <type_traits>
#include <utility>

namespace modelc::cuda::simulation {
namespace {

using Catch::Matchers::ContainsSubstring;

/// A type from cuda.h, as driver_api.h spells it.
template <class T> struct Ours : std::type_identity<T> {};
template <> struct Ours<CUresult> : std::type_identity<Result> {};
template <> struct Ours<CUdevice_attribute> : std::type_identity<DeviceAttribute> {};
template <> struct Ours<CUfunction_attribute> : std::type_identity<FunctionAttribute> {};
template <> struct Ours<const CUgraphEdgeData *> : std::type_identity<const Edge *> {};
template <> struct Ours<CUstreamCaptureMode> : std::type_identity<int> {};
template <> struct Ours<CUstreamCaptureStatus *> : std::type_identity<int *> {};
template <>
struct Ours<const CUDA_KERNEL_NODE_PARAMS *> : std::type_identity<const KernelNode *> {};
template <class... Parameters>
struct Ours<CUresult(Parameters...)>
    : std::type_identity<Result(typename Ours<Parameters>::type...)> {};

/// What nvcc makes of the test kernels.
std::string nvcc(std::vector<std::string> arguments) {
  const Source source(testKernels());
  const Path output = source.path().replace_extension("out");
  arguments.insert(arguments.begin(), {MODELC_NVCC, "-std=c++17", "-Werror=all-warnings",
                                       source.path(), "-o", output});
  const ProcessResult result = runProcess(arguments);
  INFO(result.errors);
  REQUIRE(result.status == 0);
  return readFile(output);
}

} // namespace

TEST_CASE("signatures and constants match cuda.h") {
  STATIC_CHECK(sizeof(Result) == sizeof(CUresult));
  STATIC_CHECK(sizeof(DeviceAttribute) == sizeof(CUdevice_attribute));
  STATIC_CHECK(sizeof(KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS));
  STATIC_CHECK(offsetof(KernelNode, parameters) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
  STATIC_CHECK(sizeof(Edge) == sizeof(CUgraphEdgeData));
  STATIC_CHECK(offsetof(Edge, type) == offsetof(CUgraphEdgeData, type));
  STATIC_CHECK(Edge::programmatic == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  STATIC_CHECK(Edge::programmatic == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
  STATIC_CHECK(std::to_underlying(FunctionAttribute::MaxDynamicSharedBytes) ==
               CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define MODELC_CHECK_FUNCTION(name, parameters, arguments)                                         \
  STATIC_CHECK(std::is_same_v<Ours<decltype(::name)>::type, Result parameters>);
#define MODELC_CHECK_CONSTANT(name, nvidiaName, value) STATIC_CHECK(nvidiaName == value);
  // NOLINTEND(bugprone-macro-parentheses)
  MODELC_DRIVER_FUNCTIONS(MODELC_CHECK_FUNCTION)
  MODELC_DRIVER_RESULTS(MODELC_CHECK_CONSTANT)
  MODELC_DEVICE_ATTRIBUTES(MODELC_CHECK_CONSTANT)
}

TEST_CASE("NVIDIA's driver library exports the same names") {
  if (!std::filesystem::exists(MODELC_CUDA_DRIVER))
    SKIP("this toolkit has no stub libcuda.so");
  // Loading it would take the name libcuda.so.1, so look for the names in its string table.
  const std::string library = readFile(MODELC_CUDA_DRIVER);
#define MODELC_CHECK_SYMBOL(name, parameters, arguments)                                           \
  CHECK(library.contains(std::string(1, '\0') + #name + '\0'));
  MODELC_DRIVER_FUNCTIONS(MODELC_CHECK_SYMBOL)
}

TEST_CASE("under nvcc a vector access is one 16-byte instruction, and checks cost nothing") {
  const std::string ptx = nvcc({"-ptx", "-arch=sm_80"});
  for (const char *access : {"ld.global.v4.", "st.global.v4.", "ld.shared.v4.", "st.shared.v4."})
    CHECK_THAT(ptx, ContainsSubstring(access));
  CHECK_THAT(ptx, ContainsSubstring("shfl.sync.bfly"));
  // The accessors' names would be the only data in global memory.
  CHECK_THAT(ptx, !ContainsSubstring("\n.global "));
}

TEST_CASE("a fatbin loads only on an architecture that can run it") {
  std::string fatbin = nvcc({"-fatbin", "-gencode=arch=compute_86,code=sm_86",
                             "-gencode=arch=compute_90,code=compute_90"});
  const auto loadOn = [&](const char *architecture) {
    const Gpu gpu("", {.architecture = architecture});
    ModuleHandle module = nullptr;
    return gpu.cuda.describe(gpu.cuda.cuModuleLoadData(&module, fatbin.data()));
  };
  CHECK(loadOn("sm_80") == "CUDA_ERROR_NO_BINARY_FOR_GPU: the fatbin has no code that runs on "
                           "sm_80; it holds sm_86, compute_90");
  CHECK(loadOn("sm_86") == "ok");
  CHECK(loadOn("sm_89") == "ok");
  CHECK(loadOn("sm_120") == "ok");

  fatbin = nvcc({"-fatbin", "-gencode=arch=compute_86,code=sm_86"});
  CHECK_THAT(loadOn("sm_90"), ContainsSubstring("CUDA_ERROR_NO_BINARY_FOR_GPU"));

  fatbin.replace(16, 32, 32, '\0');
  CHECK_THAT(loadOn("sm_86"), ContainsSubstring("CUDA_ERROR_INVALID_IMAGE"));
}

} // namespace modelc::cuda::simulation
