#include "runtime/core/buffers.h"

#include "runtime/core/basics.h"
#include "runtime/core/ports.h"

namespace modelc::runtime {
namespace {

Status findDevice(int64_t port, DLDevice where, int64_t gpu, Device &device, ModelcError *error) {
  device = Host;
  // GCC gives an enum only one byte there, and the rest is padding.
  if (isMicrocontroller)
    where.device_type = static_cast<DLDeviceType>(where.device_type & 0xff);
  if (where.device_type == kDLCPU || where.device_type == kDLCUDAHost)
    return MODELC_OK;
  device = Cuda;
  if (where.device_type != kDLCUDA && where.device_type != kDLCUDAManaged)
    return fail(error, MODELC_INVALID_TENSOR, "{} is on an unsupported device (DLPack type {})",
                portText(port), where.device_type);
  if (gpu == noGpu)
    return fail(error, MODELC_INVALID_TENSOR, "{} is on a GPU, but the model uses only the CPU",
                portText(port));
  if (where.device_type == kDLCUDA && where.device_id != gpu)
    return fail(error, MODELC_INVALID_TENSOR, "{} is on GPU {}, but the model is on GPU {}",
                portText(port), where.device_id, gpu);
  return MODELC_OK;
}

/// The stride of an axis of one element means nothing, and frameworks leave anything there.
bool isContiguous(const DLTensor &tensor) {
  if (!tensor.strides)
    return true;
  int64_t stride = 1;
  for (int64_t axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride)
      return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

/// CUDA gives the host and the GPU one address space, so the devices need no comparing.
bool overlap(const Buffer &a, const Buffer &b) {
  return max(addressOf(a.data), addressOf(b.data)) <
         min(addressOf(a.data) + a.bytes, addressOf(b.data) + b.bytes);
}

} // namespace

Status locateBuffer(int64_t port, const DLTensor &tensor, int64_t bytes, int64_t gpu,
                    Buffer &buffer, ModelcError *error) {
  buffer = {.data = nullptr, .bytes = bytes, .isPinned = tensor.device.device_type == kDLCUDAHost};
  MODELC_TRY(findDevice(port, tensor.device, gpu, buffer.device, error));
  if (bytes == 0)
    return MODELC_OK;
  if (!tensor.data)
    return fail(error, MODELC_INVALID_TENSOR, "{} has null data", portText(port));
  if (!isContiguous(tensor))
    return fail(error, MODELC_INVALID_TENSOR,
                "{} is not contiguous and row-major: its shape is {} and its strides are {}",
                portText(port), shapeText(tensor.shape, tensor.ndim),
                shapeText(tensor.strides, tensor.ndim));
  buffer.data = static_cast<char *>(tensor.data) + tensor.byte_offset;
  const unsigned alignment = max(tensor.dtype.bits / 8U, 1U);
  if ((addressOf(buffer.data) & (alignment - 1)) != 0)
    return fail(error, MODELC_INVALID_TENSOR, "{} is not aligned to its {}-byte elements",
                portText(port), alignment);
  return MODELC_OK;
}

Status checkOutputsAreSeparate(const Buffer *ports, ModelcError *error) {
  for (int64_t output = modelcProgram.inputCount; output < portCount(); ++output)
    for (int64_t other = 0; other < output; ++other)
      if (overlap(ports[output], ports[other]))
        return fail(error, MODELC_INVALID_TENSOR, "{} overlaps {}", portText(output),
                    portText(other));
  return MODELC_OK;
}

Status checkWorkspace(const Buffer &workspace, int64_t neededBytes, const Buffer *ports,
                      ModelcError *error) {
  const char *name = workspace.device == Cuda ? "CUDA" : "host";
  if (workspace.bytes < neededBytes)
    return fail(error, MODELC_INVALID_ARGUMENT,
                "the {} workspace has {} bytes, but these shapes need {}", name, workspace.bytes,
                neededBytes);
  for (int64_t port = 0; port < portCount(); ++port)
    if (overlap({workspace.data, neededBytes, workspace.device}, ports[port]))
      return fail(error, MODELC_INVALID_ARGUMENT, "the {} workspace overlaps {}", name,
                  portText(port));
  return MODELC_OK;
}

} // namespace modelc::runtime
