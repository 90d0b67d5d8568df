#include "onnx/ops/standard/sliding.h"

#include "onnx/import/axes.h"

#include <ranges>

namespace modelc {
namespace {

/// How far the window can move.
Expr roomOf(const Slide &slide) {
  return slide.input + slide.padBefore + slide.padAfter - slide.span();
}

Expr windowCount(const Slide &slide, bool roundsUp) {
  const Expr room = roomOf(slide);
  if (!roundsUp)
    return room / slide.stride + 1;
  // The extra window is dropped if it would start beyond the input.
  const Expr last = ceilDiv(room, slide.stride);
  return last + select(slide.position(last, 0) < slide.input, 1, 0);
}

/// Whether a strided window may be larger than the padded axis, at its smallest non-zero extent.
bool mayOverhang(Slide slide) {
  slide.input = std::max<int64_t>(slide.input.bounds().min, 1);
  return slide.stride > 1 && !provably(roomOf(slide) >= 0);
}

} // namespace

void Slide::splitPadding(const Expr &total, bool extraAtEnd) {
  padBefore = extraAtEnd ? total / 2 : total - total / 2;
  padAfter = total - padBefore;
}

std::string autoPadOf(const OpContext &op) {
  return op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Slides readSlides(OpContext &op, const Shape &kernel) {
  const size_t rank = kernel.size();
  const Ints strides = op.attr("strides", Ints(rank, 1));
  const Ints dilations = op.attr("dilations", Ints(rank, 1));
  const Ints pads = autoPadOf(op) == "NOTSET" ? op.attr("pads", Ints(2 * rank, 0)) : Ints(2 * rank);
  Slides slides;
  for (size_t i = 0; i < rank; ++i) {
    op.require(kernel[i] > 0, "the kernel {} is empty", toString(kernel));
    op.require(strides[i] > 0 && dilations[i] > 0, "strides {} and dilations {} must be positive",
               toString(strides), toString(dilations));
    op.require(pads[i] >= 0 && pads[rank + i] >= 0, "the pads {} cannot be negative",
               toString(pads));
    slides.push_back({.kernel = kernel[i],
                      .stride = strides[i],
                      .dilation = dilations[i],
                      .padBefore = pads[i],
                      .padAfter = pads[rank + i]});
  }
  return slides;
}

Slides slideOver(OpContext &op, const Shape &input, const Shape &kernel, Overhang overhang) {
  op.require(kernel.size() == input.size(), "the kernel {} does not suit the spatial axes {}",
             toString(kernel), toString(input));
  const std::string autoPad = autoPadOf(op);
  Slides slides = readSlides(op, kernel);
  for (auto [slide, extent] : std::views::zip(slides, input)) {
    slide.input = extent;
    if (autoPad.starts_with("SAME")) {
      slide.output = ceilDiv(extent, slide.stride);
      const Expr reach = (slide.output - 1) * slide.stride + slide.span();
      slide.splitPadding(max(reach - extent, 0), autoPad == "SAME_UPPER");
    } else {
      const bool roundsUp = op.flag("ceil_mode") && autoPad == "NOTSET";
      slide.output = windowCount(slide, roundsUp);
      Expr fits = slide.output > 0;
      if (overhang == Overhang::Allowed && !roundsUp && mayOverhang(slide)) {
        fits = fits | ((extent > 0) & (roomOf(slide) > -slide.stride));
        slide.output = max(slide.output, 1);
      }
      op.require(fits, "a window of {} does not fit an axis of size {} with its padding",
                 slide.span(), extent);
    }
  }
  return slides;
}

Shape extentsOf(const Slides &slides, Expr Slide::*member) {
  return slides | std::views::transform(member) | std::ranges::to<Shape>();
}

Tap windowTap(const Slides &slides, const Indices &window, const Indices &tap) {
  Tap result;
  for (size_t i = 0; i < slides.size(); ++i) {
    result.position.push_back(slides[i].position(window[i], tap[i]));
    result.isInside = result.isInside & isWithin(result.position[i], slides[i].input);
  }
  return result;
}

} // namespace modelc
