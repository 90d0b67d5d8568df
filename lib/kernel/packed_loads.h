// Keeps a constant of 2- or 4-bit elements packed in the library. Schedules load its elements like
// any others, and this turns those loads into loads of bytes, shifts and masks.
#pragma once

#include "kernel/vectorize.h"

#include <unordered_map>

namespace modelc {

class PackedLoads {
public:
  explicit PackedLoads(VectorStyle style) : style(style) {}

  /// The bytes of such a constant. Any other tensor is returned as it is.
  Value bytesOf(const Value &tensor);
  Expr lower(const Expr &e);

private:
  Expr lowerLoad(const Expr &load);

  VectorStyle style;
  std::unordered_map<Value, Value> bytes;
};

} // namespace modelc
