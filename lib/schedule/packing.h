// Copies a product's operands into the form that its schedule reads: when compiling if they are
// constant, and otherwise by a kernel that runs first.
#pragma once

#include "fusion/fused_kernel.h"

#include <map>

namespace modelc {

/// The weights that one kernel has packed, so that its other CPU levels need not pack them again.
using PackedWeights = std::vector<std::pair<Map, Tensor>>;

/// Makes the tensors for one kernel. Each is row-major, and named after that kernel's result.
class OperandPacker {
public:
  explicit OperandPacker(const FusedKernel &kernel, PackedWeights *packed = nullptr)
      : name(kernel.writes().front().name()), packed(packed) {}

  /// Computed now. The Map must be known when compiling.
  Value constant(const Map &map, std::string_view role);
  /// Computed in each run.
  Value temporary(const Map &map, std::string_view role);
  /// Whichever of the two suits the Map.
  Value store(const Map &map, std::string_view role);
  /// Room that the kernel fills itself.
  Value uninitialized(DType type, Shape shape, std::string_view role);

  /// Adds a preparation, all of whose stores go to one such tensor.
  void prepare(Loops loops) { kernels.push_back(std::move(loops)); }

  /// The kernels that fill the temporaries so far, in order.
  const std::vector<Loops> &preparations() const { return kernels; }

private:
  std::string nameFor(std::string_view role);

  std::string name;
  PackedWeights *packed;
  std::map<std::string, int> roleCounts;
  std::vector<Loops> kernels;
};

/// `map` amid zeros: it starts at `start` in a tensor of this shape, and is cut off at its end.
Map padded(const Map &map, const Shape &shape, const Indices &start);
/// The same with only the last axis lengthened.
Map paddedAtEnd(const Map &map, const Expr &extent);

/// A convolution's image as [sample, pixels..., group, channel within the group].
Map channelsLastImage(const Product &conv);
/// Just the part of that which the windows cover, with their padding. Its lines have `extraPixels`.
Map paddedImage(const Product &conv, int64_t extraPixels = 0);

} // namespace modelc
