// A short notation for the schemas of operators that ONNX's library does not know.
#pragma once

#include <memory>
#include <string_view>

namespace onnx {
class OpSchema;
} // namespace onnx

namespace modelc {

/// Each member is a list with commas. `?` after a name makes it optional.
struct Signature {
  /// "X: T, bias?: T, lengths: int32". The last may be "parts...: T", for one or more of any of T.
  std::string_view inputs;
  /// "Y, mean?".
  std::string_view outputs;
  /// "heads: int, epsilon?: float, pads?: ints".
  std::string_view attributes;
  /// "T: float float16, Q: int8 uint8". Inputs of one variable must have the same type.
  std::string_view types;
};

std::shared_ptr<const onnx::OpSchema> makeSchema(std::string_view name, const Signature &signature);

} // namespace modelc
