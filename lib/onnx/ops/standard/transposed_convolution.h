// The work of ConvTranspose and Col2Im, which add overlapping windows into an image. Their slides
// are those of the convolution that they reverse, so each `input` is an extent of the result.
#pragma once

#include "onnx/ops/standard/sliding.h"

namespace modelc {

/// Takes [sample, channel], a window and a tap.
using TapOf = std::function<Expr(const Indices &, const Indices &, const Indices &)>;

Value addWindows(OpContext &op, const Shape &planes, const Slides &slides, const TapOf &tapOf);

/// The sums, without a bias. Unlike a convolution of the dilated image, it multiplies no zeros
/// between the pixels.
Value convolveTransposed(OpContext &op, const Value &image, const Value &filter,
                         const Slides &slides, int64_t groups);

} // namespace modelc
