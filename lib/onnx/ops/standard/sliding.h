// The geometry of sliding windows (strides, dilations and padding) that convolutions and pools
// share.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// How a window slides along one spatial axis.
struct Slide {
  Expr input;
  Expr output;
  Expr kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr padBefore = 0;
  Expr padAfter = 0;

  /// The distance from a window's first tap to just past its last.
  Expr span() const { return (kernel - 1) * dilation + 1; }
  /// Where a tap of a window lies in the input. It may lie in the padding.
  Expr position(const Expr &window, const Expr &tap) const {
    return window * stride + tap * dilation - padBefore;
  }
  /// Pads by `total`, with any odd one at the end or at the start.
  void splitPadding(const Expr &total, bool extraAtEnd);
};

using Slides = std::vector<Slide>;

/// Reads the attributes strides, dilations and pads. Leaves `input` and `output` undefined.
Slides readSlides(OpContext &op, const Shape &kernel);
/// Whether a lone window may be larger than its padded axis, by less than the stride. ONNX's
/// formula gives no window then, but ONNX Runtime's pools round towards 0 and give one, and models
/// rely on that.
enum class Overhang : uint8_t { Refused, Allowed };

/// Also applies auto_pad and ceil_mode, and works out how many windows fit the input.
Slides slideOver(OpContext &op, const Shape &input, const Shape &kernel,
                 Overhang overhang = Overhang::Refused);
std::string autoPadOf(const OpContext &op);

/// One member of each slide, as in extentsOf(slides, &Slide::output).
Shape extentsOf(const Slides &slides, Expr Slide::*member);

/// The tap that a window reads.
struct Tap {
  Indices position;
  Expr isInside = true;
};

Tap windowTap(const Slides &slides, const Indices &window, const Indices &tap);

} // namespace modelc
