#include "runner/tensor_text.h"

#include "ir/tensor/string_tensor.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace modelc {

std::string elementText(const Tensor &tensor, int64_t position) {
  if (tensor.holdsStrings())
    return fmt::format("{:?}", stringAt(tensor, position));
  const DType type = tensor.dtype();
  const Scalar value = tensor.at(position);
  if (type == DType::Bool)
    return value.integer() != 0 ? "true" : "false";
  if (type == DType::UInt64)
    return fmt::to_string(static_cast<uint64_t>(value.integer()));
  if (!isFloat(type))
    return fmt::to_string(value.integer());
  return type == DType::Float64 ? fmt::to_string(value.real())
                                : fmt::to_string(static_cast<float>(value.real()));
}

std::string firstElementsText(const Tensor &tensor, int64_t count) {
  const int64_t size = elementCount(outerExtents(tensor));
  std::vector<std::string> words(std::min(count, size));
  for (int64_t i = 0; i < std::ssize(words); ++i)
    words[i] = elementText(tensor, i);
  if (size > count)
    words.emplace_back("...");
  return fmt::to_string(fmt::join(words, " "));
}

} // namespace modelc
