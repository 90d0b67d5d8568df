// Constant lists that expressions look entries up in.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

inline Value integerTable(std::string name, DType type, const std::vector<int64_t> &entries) {
  return {std::move(name), Tensor::ofIntegers(type, {std::ssize(entries)}, entries)};
}

} // namespace modelc
