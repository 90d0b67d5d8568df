// Finds errors that the relative L2 error of a whole tensor hides, because other parts of it are
// far larger: a detector's scores beside its boxes, say.
#pragma once

#include "ir/tensor/tensor.h"

namespace modelc {

/// A channel is a slice at one index of any axis. It is off if its own relative error is large.
struct OffChannels {
  size_t axis = 0;
  int64_t count = 0;
  int64_t first = 0;
  /// The root mean square of their errors, over that of the whole expected tensor.
  double errorToWhole = 0;
};

/// Reports the axis on which the largest share of channels is off. Ignores errors that float32's
/// rounding of the larger values could explain. The tensors must be floats of one shape.
std::optional<OffChannels> findOffChannels(const Tensor &actual, const Tensor &expected);

} // namespace modelc
