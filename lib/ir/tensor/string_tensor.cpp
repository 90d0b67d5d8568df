#include "ir/tensor/string_tensor.h"

#include "support/error.h"
#include "support/text.h"

#include <algorithm>

namespace modelc {
namespace {

/// One long string among many short ones could ask for far more memory than its file takes.
constexpr int64_t mostPaddedBytes = int64_t{2} << 30;

} // namespace

Tensor packStrings(Extents extents, std::span<const std::string> strings, int64_t width) {
  if (std::ssize(strings) != elementCount(extents))
    throw modelError("the shape {} has {} elements, but {} are given", toString(extents),
                     elementCount(extents), strings.size());
  for (const std::string &text : strings) {
    if (text.contains('\0'))
      throw modelError("the string '{}' has a zero byte, which is unsupported", printable(text));
    width = std::max(width, std::ssize(text));
  }
  if (std::ssize(strings) * width > mostPaddedBytes)
    throw modelError("{} strings, each padded to the longest's {} bytes, would exceed {} GiB",
                     strings.size(), width, mostPaddedBytes >> 30);
  extents.push_back(width);
  Tensor bytes(DType::UInt8, std::move(extents));
  for (size_t i = 0; i < strings.size(); ++i)
    std::ranges::copy(std::as_bytes(std::span(strings[i])), &bytes.mutableBytes()[i * width]);
  return bytes.asStrings();
}

std::string_view stringAt(const Tensor &tensor, int64_t position) {
  const int64_t width = tensor.extents().back();
  const std::string_view padded(
      reinterpret_cast<const char *>(tensor.bytes().data()) + (position * width), width);
  return padded.substr(0, padded.find_last_not_of('\0') + 1);
}

std::vector<std::string> unpackStrings(const Tensor &tensor) {
  std::vector<std::string> strings(elementCount(outerExtents(tensor)));
  for (int64_t i = 0; i < std::ssize(strings); ++i)
    strings[i] = stringAt(tensor, i);
  return strings;
}

Extents outerExtents(const Tensor &tensor) {
  return {tensor.extents().begin(), tensor.extents().end() - (tensor.holdsStrings() ? 1 : 0)};
}

std::string_view elementTypeName(const Tensor &tensor) {
  return tensor.holdsStrings() ? "string" : toString(tensor.dtype());
}

std::string typeName(const Tensor &tensor) {
  return fmt::format("{}{}", elementTypeName(tensor), toString(outerExtents(tensor)));
}

} // namespace modelc
