// A tensor that holds actual data: a weight, a constant, or an input or output of a run.
#pragma once

#include "ir/tensor/scalar.h"

#include <memory>
#include <string>
#include <vector>

namespace modelc {

class MappedFile;

using Extents = std::vector<int64_t>;

/// The product of the extents. A model error if one is negative or the bytes would overflow.
int64_t elementCount(const Extents &extents);
/// "[2,3]".
std::string toString(const Extents &extents);

/// How many bytes the elements take if those of 2 and 4 bits are packed.
int64_t packedByteCount(DType type, const Extents &extents);

/// Dense row-major data. Copies share it.
class Tensor {
public:
  /// New and zero-filled, aligned to 64 bytes.
  Tensor(DType type, Extents extents);
  /// Read-only data that `owner` keeps alive, such as part of a mapped file. May be unaligned.
  Tensor(DType type, Extents extents, const std::byte *data,
         const std::shared_ptr<const void> &owner);

  /// Bytes of a mapped file, from this offset on.
  static Tensor inFile(const std::shared_ptr<const MappedFile> &file, int64_t offset,
                       int64_t length);
  /// Read-only elements that are packed as in an ONNX file: the first takes the lowest bits of a
  /// byte. `bytes` has as many as packedByteCount() says.
  static Tensor fromPacked(DType type, Extents extents, const Tensor &bytes);
  /// Converts each number to `type`.
  static Tensor ofIntegers(DType type, Extents extents, const std::vector<int64_t> &values);
  static Tensor ofReals(DType type, Extents extents, const std::vector<double> &values);

  DType dtype() const { return type; }
  const Extents &extents() const { return shape; }
  int64_t size() const { return count; }

  /// Whether the bytes are those of strings; see string_tensor.h. A reshaped tensor is plain bytes.
  bool holdsStrings() const { return areStrings; }
  Tensor asStrings() const;

  /// An element takes at least a byte here, so this unpacks a packed tensor.
  std::span<const std::byte> bytes() const;
  /// The data as it is held.
  std::span<const std::byte> heldBytes() const;
  /// The packed form, as a list of uint8.
  Tensor packedBytes() const;
  /// Only for a tensor that allocated its own data.
  std::span<std::byte> mutableBytes() { return {const_cast<std::byte *>(data.get()), byteCount()}; }

  Scalar at(int64_t position) const {
    return packed ? packedAt(position) : readScalar(type, data.get() + (position * stride));
  }
  void set(int64_t position, Scalar value) {
    writeScalar(type, value, &mutableBytes()[position * stride]);
  }
  /// The element converted to double, whatever its type.
  double realAt(int64_t position) const;
  /// Infinite if an element is NaN, and 0 if there is none.
  double largestMagnitude() const;

  /// If the data is in a mapped file, lets go of its pages until they are next read.
  void releasePages() const;

  /// The same data, or a copy if its elements are not aligned.
  Tensor aligned() const;
  /// The same data under other extents.
  Tensor reshaped(Extents extents) const;

private:
  size_t byteCount() const { return count * stride; }
  Scalar packedAt(int64_t position) const;

  DType type;
  Extents shape;
  int64_t count;
  int64_t stride;
  bool areStrings = false;
  /// Of a packed tensor, null until bytes() is called.
  mutable std::shared_ptr<const std::byte> data;
  std::shared_ptr<const std::byte> packed;
};

} // namespace modelc
