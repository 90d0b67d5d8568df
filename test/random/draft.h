// A random case while it is being written.
//
// The interpreter evaluates each node as it is added, so the draft knows every value, and bounds
// how far a correct library may be from it. Most inputs are small multiples of a power of two.
// Their sums and products are then exact in any order, with or without FMA, and most bounds are 0.
// A function with jumps, such as a comparison or a cast to an integer, is only given exact values.
#pragma once

#include "ir/expr/shape.h"
#include "random/case.h"

#include <algorithm>
#include <random>

namespace modelc::test {

/// Thrown where a generator does not suit its operand, so that another is tried.
struct Rejected {};
inline void require(bool condition) {
  if (!condition)
    throw Rejected{};
}

/// The distance from 1 to the next number of a float type of 16 bits or more.
double epsilonOf(DType type);

struct Operand {
  std::string name;
  DType type = DType::Float32;
  Shape shape;
  /// In each run.
  Tensors values;
  /// Of the finite elements: the greatest magnitude, and the greatest power of two that divides
  /// all.
  double largest = 0;
  double unit = 0;
  bool isFinite = true;
  /// How far a correct library's elements may be from `values`.
  double error = 0;
  /// Whether it may only be an output, since no bound would hold for what is computed from it.
  bool isFinal = false;

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const;
  /// Whether arithmetic on it is safe from overflow, and from what NaN and infinity do to sums.
  bool isTame() const;
  /// Whether a float of that type holds each element exactly.
  bool fits(DType narrow) const;
};
using Operands = std::vector<Operand>;

/// What a new tensor holds: whole numbers from `low` to `high`, times `unit` if they are floats.
struct Contents {
  int64_t low = -8, high = 8;
  double unit = 0.25;
  /// Or else anything that the type can hold, with its edge values often.
  bool isAnything = false;

  static Contents anything() { return {.isAnything = true}; }
};

/// What decides how far a node's float results may be off.
struct Arithmetic {
  /// The most that the operands' own errors move a result.
  double inherited = 0;
  /// A bound on the partial results, if they may be larger than the results.
  double scale = 0;
  /// How often a result's partial results are rounded.
  double roundings = 1;
  /// What all partial results are multiples of, if anything. If it is large enough, none is
  /// rounded.
  double unit = 0;
};

class Draft {
public:
  Draft(uint64_t seed, std::mt19937_64 &random, const CaseOptions &options);

  // Choices. The standard distributions differ between libraries, so none is used.

  int64_t between(int64_t low, int64_t high);
  int64_t below(int64_t count) { return between(0, count - 1); }
  bool oneIn(int64_t count) { return below(count) == 0; }
  template <class T> T pick(const std::vector<T> &choices) {
    require(!choices.empty());
    return choices[below(std::ssize(choices))];
  }
  template <class T> T pick(std::initializer_list<T> choices) { return pick(std::vector(choices)); }
  std::vector<int64_t> permutation(int64_t count);

  // Extents.

  /// An extent at or next to the width of a vector or a tile.
  int64_t edgeExtent(int64_t most);
  /// In a dynamic case, this may be a new dimension that is `extent` in the first run.
  Expr maybeDynamic(int64_t extent);
  Shape edgeShape(int64_t rank);
  /// The least and greatest value of an extent over the runs.
  int64_t least(const Expr &extent) const { return std::ranges::min(valuesOf(extent)); }
  int64_t most(const Expr &extent) const { return std::ranges::max(valuesOf(extent)); }

  // Operands.

  Operand input(DType type, const Shape &shape, const Contents &contents = {});
  Operand weight(DType type, const Shape &shape, const Contents &contents = {});
  /// An input or a weight.
  Operand fresh(DType type, const Shape &shape, const Contents &contents = {});
  Operand scalar(DType type, double value);
  Operand integers(const std::vector<int64_t> &values);
  Operand floats(const std::vector<double> &values);
  /// The results of the generators so far.
  const Operands &values() const { return kept; }

  // Nodes. `operation` may have attributes: "Softmax<axis=0>".

  /// A node whose results follow bit for bit from its operands, which must be exact.
  Operand exact(const std::string &operation, const Operands &operands);
  Operands exact(const std::string &operation, const Operands &operands, size_t resultCount);
  /// A node that only moves or chooses among its operands' elements, and so keeps their error.
  Operand move(const std::string &operation, const Operands &operands);
  /// A node that may round. On integers it is exact.
  Operand compute(const std::string &operation, const Operands &operands,
                  const Arithmetic &arithmetic);

  void keep(const Operand &result, std::string_view generator = {});
  Case finish();

  const CaseOptions &options() const { return *caseOptions; }

private:
  std::string newName(char prefix);
  std::vector<int64_t> valuesOf(const Expr &extent) const;
  Tensor randomTensor(DType type, const Shape &shape, size_t run, const Contents &contents);
  Scalar anyScalar(DType type);
  Operand constant(const Tensor &tensor);
  Operand literal(const Tensor &tensor, const std::string &elements);
  Operands addNode(const std::string &operation, const Operands &operands, size_t resultCount);

  /// Copies of a draft share these, so that a generator that is tried again makes other choices.
  std::mt19937_64 *random;
  const CaseOptions *caseOptions;

  Case written;
  /// The value of each dimension, in each run that differs from the first.
  std::vector<std::unordered_map<Expr, Expr>> dimensions;
  Operands kept, finals;
  int nameCount = 0;
};

} // namespace modelc::test
