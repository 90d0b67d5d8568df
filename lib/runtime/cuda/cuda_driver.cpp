#include "runtime/cuda/cuda_driver.h"

#include "runtime/linux/libc.h"

namespace modelc::runtime {

template <class Function>
Status CudaDriver::find(Function &function, const char *name, ModelcError *error) {
  function = reinterpret_cast<Function>(libc::dlsym(library, name));
  return function ? MODELC_OK
                  : fail(error, MODELC_CUDA_UNAVAILABLE,
                         "the NVIDIA driver is too old: it lacks {}", name);
}

Status CudaDriver::open(ModelcError *error) {
  // It is never closed: the driver has threads and exit handlers that would outlive its code.
  library = libc::dlopen("libcuda.so.1", libc::rtldNow);
  if (!library)
    return fail(error, MODELC_CUDA_UNAVAILABLE,
                "the model needs an NVIDIA GPU, but the driver cannot be loaded ({})",
                libc::dlerror());
#define MODELC_FIND(name, ...) MODELC_TRY(find(name, #name, error));
  MODELC_CUDA_FUNCTIONS(MODELC_FIND)
#undef MODELC_FIND
#define MODELC_TRY_TO_FIND(name, ...) hasGraphs &= find(name, #name, nullptr) == MODELC_OK;
  MODELC_CUDA_GRAPH_FUNCTIONS(MODELC_TRY_TO_FIND)
#undef MODELC_TRY_TO_FIND
  find(cuGraphAddDependencies_v2, "cuGraphAddDependencies_v2", nullptr);
  const CudaResult result = cuInit(0);
  if (result == cudaNotInitialized)
    return fail(error, MODELC_CUDA_UNAVAILABLE,
                "cannot initialize the NVIDIA driver, as happens in a process that was forked "
                "after its parent had used CUDA; fork earlier, or spawn the process instead");
  return check(result, "initialize the NVIDIA driver", error, MODELC_CUDA_UNAVAILABLE);
}

Status CudaDriver::explain(CudaResult result, const char *action, ModelcError *error,
                           Status status) const {
  const char *name = nullptr;
  const char *description = nullptr;
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &description);
  return fail(error, result == cudaOutOfMemory ? MODELC_OUT_OF_MEMORY : status,
              "cannot {}: {} ({}, code {})", action, description ? description : "unknown error",
              name ? name : "no name", result);
}

} // namespace modelc::runtime
