// The generators that random cases are built from. Each adds an operator, or a pattern of
// operators, to a Draft.
#pragma once

#include "random/draft.h"

namespace modelc::test {

/// To be picked from, so a type that is listed twice comes twice as often.
using Types = std::vector<DType>;
Types floatTypes();
Types integerTypes();
inline Types numberTypes() { return concat(floatTypes(), integerTypes()); }
Types allTypes();

struct Generator {
  std::string_view name;
  /// Returns its result, given its main operand.
  Operand (*add)(Draft &, const Operand &);
  /// How often it is picked, against the others.
  int weight = 1;
  /// Of the main operand. The greatest rank holds only for an input that is made for this
  /// generator.
  Types types;
  int64_t leastRank = 1, mostRank = 3;
};
using Generators = std::vector<Generator>;

Generators pointwiseGenerators();
Generators movementGenerators();
Generators reductionGenerators();
Generators productGenerators();
const Generators &allGenerators();

// What several generators share.

/// A value of `type` that broadcasts to `x`'s shape: an earlier one, or a new one with `contents`.
Operand partnerOf(Draft &draft, const Operand &x, DType type, const Contents &contents = {});

Operand add(Draft &draft, const Operand &a, const Operand &b, const std::string &operation = "Add");
Operand multiply(Draft &draft, const Operand &a, const Operand &b);
Operand softmax(Draft &draft, const Operand &x, int64_t axis);
/// To `type`, with a power of two as the scale.
Operand quantize(Draft &draft, const Operand &x, DType type);
/// To float32, with powers of two as the scales: one, or one for each index along `axis`.
Operand dequantize(Draft &draft, const Operand &x, std::optional<int64_t> axis = {});

/// A window that slides over all axes but the first two.
struct SlidingWindow {
  Extents kernel;
  /// As the attributes of a Conv or a pool.
  std::string attributes;
};
SlidingWindow randomWindow(Draft &draft, const Operand &image);

} // namespace modelc::test
