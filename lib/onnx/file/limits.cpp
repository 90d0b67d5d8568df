#include "onnx/file/limits.h"

#include "support/error.h"

namespace modelc {
namespace {

/// As in NumPy.
constexpr size_t mostAxes = 64;
constexpr int64_t mostDenseBytes = int64_t{2} << 30;

} // namespace

void checkRank(size_t rank) {
  if (rank > mostAxes)
    throw modelError("a tensor has {} axes, and the limit is {}", rank, mostAxes);
}

void checkNesting(size_t depth) {
  if (depth > deepestNesting)
    throw modelError("functions and subgraphs are nested more than {} deep", deepestNesting);
}

void checkDenseSize(DType type, const Extents &extents) {
  if (elementCount(extents) > mostDenseBytes / byteSize(type))
    throw modelError("a sparse {}{} is too large: dense, it would exceed {} GiB", type,
                     toString(extents), mostDenseBytes >> 30);
}

} // namespace modelc
