#include "runtime/cuda/cuda_device.h"

#include "runtime/core/program.h"
#include "runtime/core/text.h"

namespace modelc::runtime {

Status CudaBuffer::reserve(const CudaDriver &driver, int64_t bytes, ModelcError *error) {
  if (holds(bytes))
    return MODELC_OK;
  int64_t wanted = grownCapacity(capacity, bytes);
  release(driver);
  CudaAddress allocated = 0;
  CudaResult result = driver.cuMemAlloc_v2(&allocated, wanted);
  // GPU memory is scarce: do without the headroom rather than fail.
  if (result == cudaOutOfMemory && wanted > bytes) {
    wanted = bytes;
    result = driver.cuMemAlloc_v2(&allocated, wanted);
  }
  MODELC_TRY(
      driver.check(result, Text().append("allocate {} bytes on the GPU", wanted).get(), error));
  start = allocated;
  capacity = wanted;
  return MODELC_OK;
}

void CudaBuffer::release(const CudaDriver &driver) {
  if (start != 0)
    driver.cuMemFree_v2(start);
  start = 0;
  capacity = 0;
}

CudaDevice::~CudaDevice() {
  if (!context)
    return;
  whileCurrent(nullptr, [&] {
    weightsBuffer.release(api);
    if (module)
      api.cuModuleUnload(module);
    return MODELC_OK;
  });
  api.cuDevicePrimaryCtxRelease_v2(handle);
}

Status CudaDevice::open(int64_t gpu, const void *weights, ModelcError *error) {
  deviceOrdinal = gpu;
  MODELC_TRY(api.open(error));
  MODELC_TRY(retainContext(error));
  return whileCurrent(error, [&] {
    MODELC_TRY(loadKernels(error));
    return uploadWeights(weights, error);
  });
}

Status CudaDevice::checkProcess(ModelcError *error) const {
  if (!isInherited())
    return MODELC_OK;
  return fail(error, MODELC_CUDA_UNAVAILABLE,
              "the model was loaded before this process was forked, and CUDA does not survive a "
              "fork; load it only after the fork, or spawn the process instead");
}

Status CudaDevice::retainContext(ModelcError *error) {
  int count = 0;
  MODELC_TRY(api.check(api.cuDeviceGetCount(&count), "count the GPUs", error));
  if (deviceOrdinal < 0 || deviceOrdinal >= count)
    return fail(error, MODELC_CUDA_UNAVAILABLE, "there is no GPU {}: the driver sees {}",
                deviceOrdinal, count);
  MODELC_TRY(
      api.check(api.cuDeviceGet(&handle, static_cast<int>(deviceOrdinal)), "find the GPU", error));
  return api.check(api.cuDevicePrimaryCtxRetain(&context, handle), "open the GPU", error,
                   MODELC_CUDA_UNAVAILABLE);
}

int64_t CudaDevice::sharedBytes(int64_t kernel) {
  return modelcProgram.cudaSharedBytes ? modelcProgram.cudaSharedBytes[kernel] : 0;
}

Status CudaDevice::loadKernels(ModelcError *error) {
  constexpr int firstWithDependentLaunch = 9;
  int major = 0;
  api.cuDeviceGetAttribute(&major, cudaComputeCapabilityMajor, handle);
  allowsEarlyLaunch = modelcProgram.hasDependentLaunch && major >= firstWithDependentLaunch &&
                      api.cuGraphAddDependencies_v2;
  if (const CudaResult result = api.cuModuleLoadData(&module, modelcProgram.fatbin)) {
    // The usual causes are a GPU that --cuda-arch left out and a driver older than the toolkit.
    int minor = 0;
    int version = 0;
    api.cuDeviceGetAttribute(&minor, cudaComputeCapabilityMinor, handle);
    api.cuDriverGetVersion(&version);
    Text action;
    action.append("load the kernels on an sm_{}{} GPU with a CUDA {}.{} driver", major, minor,
                  version / 1000, version % 1000 / 10);
    module = nullptr;
    return api.check(result, action.get(), error, MODELC_CUDA_UNAVAILABLE);
  }
  MODELC_TRY(kernels.allocate(modelcProgram.cudaKernelCount, error));
  for (int64_t i = 0; i < modelcProgram.cudaKernelCount; ++i) {
    const char *name = modelcProgram.cudaKernelNames[i];
    MODELC_TRY(api.check(api.cuModuleGetFunction(&kernels[i], module, name),
                         Text().append("load the kernel {}", name).get(), error));
    if (const int64_t bytes = sharedBytes(i); bytes > 0)
      MODELC_TRY(api.check(
          api.cuFuncSetAttribute(kernels[i], cudaMostDynamicSharedBytes, static_cast<int>(bytes)),
          Text().append("give the kernel {} {} bytes of shared memory", name, bytes).get(), error,
          MODELC_CUDA_UNAVAILABLE));
  }
  return MODELC_OK;
}

Status CudaDevice::uploadWeights(const void *weights, ModelcError *error) {
  const int64_t bytes = modelcProgram.weightsBytes[Cuda];
  if (bytes == 0)
    return MODELC_OK;
  MODELC_TRY(weightsBuffer.reserve(api, bytes, error));
  CudaStream stream = nullptr;
  MODELC_TRY(api.check(api.cuStreamCreate(&stream, 0), "create a CUDA stream", error));
  CudaResult result = api.cuMemcpyHtoDAsync_v2(weightsBuffer.address(), weights, bytes, stream);
  if (result == 0)
    result = api.cuStreamSynchronize(stream);
  api.cuStreamDestroy_v2(stream);
  return api.check(result, "upload the weights", error);
}

} // namespace modelc::runtime
