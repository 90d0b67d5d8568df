#include "ir/tensor/onnx_types.h"
#include "ir/tensor/string_tensor.h"
#include "onnx/file/limits.h"
#include "onnx/file/protos.h"
#include "onnx/file/tensor_file.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>

namespace modelc {
namespace {

/// Each entry of a typed field holds one element's bits, in its low bytes.
template <class Field> Tensor fromField(DType type, const Extents &extents, const Field &field) {
  if (field.size() != elementCount(extents))
    throw modelError("the shape {} has {} elements, but {} are given", toString(extents),
                     elementCount(extents), field.size());
  Tensor tensor(type, extents);
  const int64_t width = byteSize(type);
  for (int i = 0; i < field.size(); ++i)
    std::memcpy(&tensor.mutableBytes()[i * width], &field[i], width);
  return tensor;
}

Tensor fromTypedField(DType type, const Extents &extents, const onnx::TensorProto &proto) {
  if (isSubByte(type)) // Each entry holds a byte of them.
    return Tensor::fromPacked(
        type, extents,
        fromField(DType::UInt8, {packedByteCount(type, extents)}, proto.int32_data()));
  switch (type) {
  case DType::Float32:
    return fromField(type, extents, proto.float_data());
  case DType::Float64:
    return fromField(type, extents, proto.double_data());
  case DType::Int64:
    return fromField(type, extents, proto.int64_data());
  case DType::UInt32:
  case DType::UInt64:
    return fromField(type, extents, proto.uint64_data());
  default:
    return fromField(type, extents, proto.int32_data());
  }
}

Tensor fromRawData(DType type, const Extents &extents, std::span<const std::byte> bytes,
                   const std::shared_ptr<const void> &owner) {
  if (const int64_t needed = packedByteCount(type, extents); std::ssize(bytes) != needed)
    throw modelError("{}{} takes {} bytes, but {} are given", type, toString(extents), needed,
                     bytes.size());
  const Extents length{std::ssize(bytes)};
  if (owner)
    return Tensor::fromPacked(type, extents, {DType::UInt8, length, bytes.data(), owner});
  Tensor copy(DType::UInt8, length);
  std::ranges::copy(bytes, copy.mutableBytes().begin());
  return Tensor::fromPacked(type, extents, copy);
}

} // namespace

Tensor fromProto(const onnx::TensorProto &proto, const TensorStorage &storage) {
  const Extents extents(proto.dims().begin(), proto.dims().end());
  checkRank(extents.size());
  if (proto.data_type() == onnxStringType)
    return packStrings(extents,
                       std::vector(proto.string_data().begin(), proto.string_data().end()));
  const DType type = toDType(proto.data_type());
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    if (!storage.external)
      throw modelError("only a model's file can refer to external data");
    std::map<std::string, std::string> keys;
    for (const onnx::StringStringEntryProto &entry : proto.external_data())
      keys[entry.key()] = entry.value();
    return storage.external->read(type, extents, keys);
  }
  if (proto.raw_data().empty())
    return fromTypedField(type, extents, proto);
  return fromRawData(type, extents, std::as_bytes(std::span(proto.raw_data())), storage.owner);
}

Tensor fromProto(const onnx::SparseTensorProto &proto, const TensorStorage &storage) {
  const Tensor values = fromProto(proto.values(), storage);
  if (values.holdsStrings())
    throw modelError("a sparse tensor of strings is unsupported");
  const Extents extents(proto.dims().begin(), proto.dims().end());
  checkRank(extents.size());
  checkDenseSize(values.dtype(), extents);
  Tensor dense(values.dtype(), extents);
  if (values.size() == 0)
    return dense;

  // Each value has either a flat position or one coordinate per axis.
  const Tensor indices = fromProto(proto.indices(), storage);
  const Extents limits = indices.extents().size() == 1 ? Extents{dense.size()} : dense.extents();
  if (indices.dtype() != DType::Int64 || indices.size() != values.size() * std::ssize(limits))
    throw modelError("the sparse indices, {}{}, do not suit {} values", indices.dtype(),
                     toString(indices.extents()), values.size());
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      const int64_t index = indices.at(next++).integer();
      if (index < 0 || index >= limit)
        throw modelError("the sparse index {} is outside the shape {}", index,
                         toString(dense.extents()));
      position = (position * limit) + index;
    }
    dense.set(position, values.at(i));
  }
  return dense;
}

onnx::TensorProto toProto(const Tensor &tensor) {
  onnx::TensorProto proto;
  const Extents extents = outerExtents(tensor);
  proto.mutable_dims()->Assign(extents.begin(), extents.end());
  if (tensor.holdsStrings()) {
    proto.set_data_type(onnxStringType);
    for (std::string &text : unpackStrings(tensor))
      proto.add_string_data(std::move(text));
    return proto;
  }
  proto.set_data_type(toOnnxType(tensor.dtype()));
  const Tensor stored = tensor.packedBytes();
  proto.set_raw_data(reinterpret_cast<const char *>(stored.bytes().data()), stored.bytes().size());
  return proto;
}

Tensor readTensorProto(const Path &file) {
  onnx::TensorProto proto;
  if (!proto.ParseFromString(readFile(file, ErrorKind::Usage)) || !proto.has_data_type())
    throw usageError("{}: not a serialized ONNX TensorProto, or a truncated one", file.string());
  try {
    return fromProto(proto, {});
  } catch (const Error &error) {
    throw error.kind() == ErrorKind::Model ? usageError("{}: {}", file.string(), error.what())
                                           : error;
  }
}

void writeTensorProto(const Path &file, const Tensor &tensor, const std::string &name) {
  onnx::TensorProto proto = toProto(tensor);
  proto.set_name(name);
  if (proto.ByteSizeLong() > INT_MAX)
    throw usageError("'{}' exceeds the 2 GB that a TensorProto holds; write it as .npy", name);
  writeFile(file, proto.SerializeAsString());
}

} // namespace modelc
