#include "ir/tensor/op.h"

#include <array>
#include <utility>

namespace modelc {

std::string_view spelling(Op op) {
  static constexpr auto spellings = std::to_array<std::string_view>(
      {"constant", "symbol", "variable", "load", "checked",   "cast",  "bitcast", "select",
       "+",        "-",      "*",        "/",    "%",         "min",   "max",     "&",
       "|",        "^",      "<<",       ">>",   "==",        "<",     "<=",      "!",
       "-",        "fabs",   "floor",    "ceil", "rint",      "sqrt",  "pow",     "exp",
       "expm1",    "log",    "log1p",    "erf",  "sin",       "cos",   "tan",     "asin",
       "acos",     "atan",   "sinh",     "cosh", "tanh",      "asinh", "acosh",   "atanh",
       "fence",    "pack",   "extract",  "dot",  "shuffleXor"});
  static_assert(spellings.size() == std::to_underlying(Op::ShuffleXor) + 1);
  return spellings[std::to_underlying(op)];
}

} // namespace modelc
