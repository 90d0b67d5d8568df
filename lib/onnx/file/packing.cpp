#include "onnx/file/packing.h"

namespace modelc {
namespace {

std::byte lowBits(int64_t count) { return static_cast<std::byte>((1 << count) - 1); }

} // namespace

int64_t storedBytes(DType type, const Extents &extents) {
  return ((elementCount(extents) * bitWidth(type)) + 7) / 8;
}

Tensor unpack(DType type, const Extents &extents, std::span<const std::byte> bytes) {
  const int64_t width = bitWidth(type);
  Tensor tensor(type, extents);
  for (int64_t bit = 0; std::byte &element : tensor.mutableBytes()) {
    element = (bytes[bit / 8] >> (bit % 8)) & lowBits(width);
    bit += width;
  }
  return tensor;
}

Tensor pack(const Tensor &tensor) {
  const int64_t width = bitWidth(tensor.dtype());
  Tensor packed(DType::UInt8, {storedBytes(tensor.dtype(), tensor.extents())});
  for (int64_t bit = 0; const std::byte element : tensor.bytes()) {
    packed.mutableBytes()[bit / 8] |= (element & lowBits(width)) << (bit % 8);
    bit += width;
  }
  return packed;
}

} // namespace modelc
