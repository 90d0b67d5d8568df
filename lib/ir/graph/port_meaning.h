// What a port stands for where the model's own value is no plain tensor.
#pragma once

#include "ir/expr/value.h"

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

namespace modelc {

/// The names of a classifier's classes.
using Labels = std::variant<std::vector<int64_t>, std::vector<std::string>>;

struct PortMeanings {
  /// The ports that hold strings, as bytes; see string_tensor.h.
  std::set<std::string> strings;
  /// By the name of an output that was a ZipMap's: the label of each column.
  std::map<std::string, Labels> labels;
};

/// "string[batch]" if the port is the bytes of strings, and otherwise as for any value.
std::string typeName(const Value &port, bool isString);

} // namespace modelc
