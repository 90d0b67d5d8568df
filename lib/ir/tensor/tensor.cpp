#include "ir/tensor/tensor.h"

#include "support/files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

namespace modelc {
namespace {

/// More than any address space holds, and far enough from 2^63 that byte counts cannot overflow.
constexpr int64_t maxElements = int64_t{1} << 56;
constexpr size_t alignment = 64;

Tensor converted(DType from, DType to, Extents extents, std::vector<Scalar> values) {
  Tensor tensor(to, std::move(extents));
  invariant(std::ssize(values) == tensor.size(), "the values do not fill the tensor");
  applyOp(Op::Cast, from, to, values, {}, values);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, values[i]);
  return tensor;
}

/// Keeps a file mapped. As the deleter of a tensor's data, it marks every view of that data.
struct KeepMapped {
  std::shared_ptr<const MappedFile> file;
  void operator()(const void *) const {}
};

std::byte lowBits(int64_t count) { return static_cast<std::byte>((1 << count) - 1); }

std::byte fieldAt(const std::byte *bytes, int64_t position, int64_t width) {
  return (bytes[position * width / 8] >> (position * width % 8)) & lowBits(width);
}

} // namespace

int64_t packedByteCount(DType type, const Extents &extents) {
  return ((elementCount(extents) * bitWidth(type)) + 7) / 8;
}

int64_t elementCount(const Extents &extents) {
  if (std::ranges::any_of(extents, [](int64_t extent) { return extent < 0; }))
    throw modelError("the shape {} has a negative extent", toString(extents));
  if (std::ranges::contains(extents, 0))
    return 0;
  int64_t count = 1;
  for (const int64_t extent : extents)
    if (__builtin_mul_overflow(count, extent, &count) || count > maxElements)
      throw modelError("the shape {} has too many elements", toString(extents));
  return count;
}

std::string toString(const Extents &extents) {
  return fmt::format("[{}]", fmt::join(extents, ","));
}

Tensor::Tensor(DType type, Extents extents) : Tensor(type, std::move(extents), nullptr, nullptr) {
  // calloc leaves large blocks untouched until they are written.
  const std::shared_ptr<void> block(std::calloc(byteCount() + alignment, 1), std::free);
  if (!block)
    throw environmentError("out of memory for a {} tensor of shape {}", type, toString(shape));
  const size_t padding = -reinterpret_cast<uintptr_t>(block.get()) % alignment;
  data = {block, static_cast<const std::byte *>(block.get()) + padding};
}

Tensor::Tensor(DType type, Extents extents, const std::byte *data,
               const std::shared_ptr<const void> &owner)
    : type(type), shape(std::move(extents)), count(elementCount(shape)), stride(byteSize(type)),
      data(owner, data) {}

Tensor Tensor::inFile(const std::shared_ptr<const MappedFile> &file, int64_t offset,
                      int64_t length) {
  return {DType::UInt8, {length}, file->bytes().data() + offset, {file.get(), KeepMapped{file}}};
}

void Tensor::releasePages() const {
  if (const auto *mapped = std::get_deleter<KeepMapped>(packed ? packed : data))
    mapped->file->release(heldBytes());
}

Tensor Tensor::fromPacked(DType type, Extents extents, const Tensor &bytes) {
  invariant(bytes.size() == packedByteCount(type, extents), "the bytes do not fill the tensor");
  Tensor tensor(type, std::move(extents), bytes.data.get(), bytes.data);
  if (isSubByte(type))
    tensor.packed = std::exchange(tensor.data, nullptr);
  return tensor;
}

std::span<const std::byte> Tensor::bytes() const {
  if (packed && !data) {
    Tensor unpacked(type, shape);
    const int64_t width = bitWidth(type);
    for (int64_t position = 0; std::byte &element : unpacked.mutableBytes())
      element = fieldAt(packed.get(), position++, width);
    data = unpacked.data;
  }
  return {data.get(), byteCount()};
}

std::span<const std::byte> Tensor::heldBytes() const {
  return packed ? std::span(packed.get(), packedByteCount(type, shape)) : bytes();
}

Tensor Tensor::packedBytes() const {
  const Extents length{packedByteCount(type, shape)};
  if (packed || !isSubByte(type))
    return {DType::UInt8, length, heldBytes().data(), packed ? packed : data};
  Tensor result(DType::UInt8, length);
  const int64_t width = bitWidth(type);
  for (int64_t bit = 0; const std::byte element : bytes()) {
    result.mutableBytes()[bit / 8] |= (element & lowBits(width)) << (bit % 8);
    bit += width;
  }
  return result;
}

Scalar Tensor::packedAt(int64_t position) const {
  const std::byte element = fieldAt(packed.get(), position, bitWidth(type));
  return readScalar(type, &element);
}

Tensor Tensor::ofIntegers(DType type, Extents extents, const std::vector<int64_t> &values) {
  std::vector<Scalar> scalars(values.size());
  std::ranges::transform(values, scalars.begin(), Scalar::ofInteger);
  return converted(DType::Int64, type, std::move(extents), std::move(scalars));
}

Tensor Tensor::ofReals(DType type, Extents extents, const std::vector<double> &values) {
  std::vector<Scalar> scalars(values.size());
  std::ranges::transform(values, scalars.begin(), Scalar::ofReal);
  return converted(DType::Float64, type, std::move(extents), std::move(scalars));
}

double Tensor::realAt(int64_t position) const {
  const Scalar value = at(position);
  if (isFloat(type))
    return value.real();
  return type == DType::UInt64 ? static_cast<double>(static_cast<uint64_t>(value.integer()))
                               : static_cast<double>(value.integer());
}

double Tensor::largestMagnitude() const {
  double largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double magnitude = std::abs(realAt(i));
    largest = std::isnan(magnitude) ? INFINITY : std::max(largest, magnitude);
  }
  return largest;
}

Tensor Tensor::asStrings() const {
  invariant(type == DType::UInt8 && !shape.empty(), "strings are bytes along an axis");
  Tensor marked = *this;
  marked.areStrings = true;
  return marked;
}

Tensor Tensor::aligned() const {
  if (reinterpret_cast<uintptr_t>(data.get()) % stride == 0)
    return *this;
  Tensor copy(type, shape);
  std::ranges::copy(bytes(), copy.mutableBytes().begin());
  return copy;
}

Tensor Tensor::reshaped(Extents extents) const {
  Tensor result(type, std::move(extents), data.get(), data);
  result.packed = packed;
  invariant(result.count == count, "reshaping changes the number of elements");
  return result;
}

} // namespace modelc
